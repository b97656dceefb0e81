import { agentEvents } from "../agent/definition.ts";
import { sealEvents, trailEvents } from "../audit/events.ts";
import { ownerEvents } from "../audit/subject.ts";
import { evaluationEvents } from "../evaluation/report.ts";
import { followUpEvents } from "../follow-ups/follow-up.ts";
import { consolidationEvents, memoryEvents } from "../memory/events.ts";
import { notificationEvents } from "../notifications/notification.ts";
import { spendEvents } from "../spend/events.ts";
import { taskEvents } from "../task/all-events.ts";
import { deliveryEvents } from "../triggers/delivery.ts";
import { triggerEvents } from "../triggers/events.ts";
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
  ...ownerEvents,
  ...sealEvents,
  ...trailEvents,
  ...consolidationEvents,
  ...spendEvents,
};
