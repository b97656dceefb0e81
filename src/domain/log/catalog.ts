import { agentEvents } from "../agent/definition.ts";
import { sealEvents, trailEvents } from "../audit/events.ts";
import { subjectEvents } from "../audit/subject.ts";
import { evaluationEvents } from "../evaluation/report.ts";
import { followUpEvents } from "../ledger/follow-up.ts";
import { consolidationEvents, memoryEvents } from "../memory/events.ts";
import { notificationEvents } from "../notification/notification.ts";
import { spendEvents } from "../spend/events.ts";
import { taskEvents } from "../task/events.ts";
import { deliveryEvents } from "../trigger/delivery.ts";
import { triggerEvents } from "../trigger/events.ts";
import { logEvents } from "./events.ts";

/** Every type of event in the log. A name is used once. */
export const allEvents = {
  ...logEvents,
  ...agentEvents,
  ...taskEvents,
  ...triggerEvents,
  ...deliveryEvents,
  ...followUpEvents,
  ...notificationEvents,
  ...memoryEvents,
  ...evaluationEvents,
  ...subjectEvents,
  ...sealEvents,
  ...trailEvents,
  ...consolidationEvents,
  ...spendEvents,
};
