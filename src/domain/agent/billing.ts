import type { Instant } from "../core/time.ts";
import type { EventOf, TaskEvent } from "../task/events.ts";
import { isActive, pausedBecause } from "../task/lifecycle.ts";
import { AT_ONCE, type ScheduledAction } from "../task/policy.ts";
import type { Command, Task } from "../task/task.ts";
import type { ModelSettings } from "./definition.ts";
import type { SpendCap } from "./spend-cap.ts";
import { promptUsage, type ReplyUsage } from "./usage.ts";

/** A model request whose cost is not in the log yet. */
export interface UnbilledRequest {
  request: number;
  model: string;
  estimate: ReplyUsage;
  /** When the estimate is billed in place of the real cost. It is null while a worker awaits the response. */
  dueAt: Instant | null;
}

/** How long the worker of an ended task has to report its request's real cost, before the estimate is billed. */
const REPORT_GRACE_MS = 3000;

export interface Billing {
  /** The spend cap that holds back the next model request. */
  cap: EventOf<"SpendCapReached">["data"] | null;
  unbilled: readonly UnbilledRequest[];
  /** The model that gave the latest reply, if the cost of that is known. */
  costedModel: string | null;
}

export const NO_BILLING: Billing = { cap: null, unbilled: [], costedModel: null };

export function evolveBilling(before: Billing, event: TaskEvent): Billing {
  const unbilled = evolveUnbilled(before.unbilled, event);
  const billing = unbilled === before.unbilled ? before : { ...before, unbilled };
  switch (event.type) {
    case "SpendCapReached":
      return { ...billing, cap: event.data };
    case "ModelRequested":
    case "SummaryRequested":
    case "TaskResumed":
    case "TaskForked":
      return billing.cap ? { ...billing, cap: null } : billing;
    case "ModelReplied":
      return { ...billing, costedModel: event.data.usage.costUsd === null ? null : event.data.model };
    default:
      return billing;
  }
}

function evolveUnbilled(unbilled: Billing["unbilled"], event: TaskEvent): Billing["unbilled"] {
  const dueBy = (at: Instant) =>
    unbilled.length === 0 ? unbilled : unbilled.map((each) => ({ ...each, dueAt: each.dueAt ?? at }));
  switch (event.type) {
    case "ModelRequested":
    case "SummaryRequested": {
      const { model, bytes, promptUsd } = event.data;
      if (promptUsd === undefined) return unbilled;
      const dueAt = (event.type === "ModelRequested" && event.data.abandonAt) || null;
      return [...unbilled, { request: event.revision, model, estimate: promptUsage(bytes, promptUsd), dueAt }];
    }
    case "ModelReplied":
    case "SummaryWritten":
    case "ModelFailed":
    case "ModelAbandoned":
      return unbilled.filter(({ request }) => request !== event.data.request);
    case "TaskForked":
      return [];
    case "TaskClaimed":
    case "TaskReleased":
      return dueBy(AT_ONCE);
    case "TaskCompleted":
    case "TaskFailed":
    case "TaskCancelled":
      return dueBy(event.at + REPORT_GRACE_MS);
    default:
      return unbilled;
  }
}

/** The model call that this event pays for, if any. Budgets, caps, statistics and metrics all count by this. */
export function billedUsageOf(event: TaskEvent): { model: string; usage: ReplyUsage } | undefined {
  switch (event.type) {
    case "ModelReplied":
      return event.data.reported ? undefined : event.data;
    case "SummaryWritten":
    case "ModelAbandoned":
      return event.data;
    case "ModelFailed":
    case "AudioTranscribed":
      return event.data.usage && { model: event.data.model, usage: event.data.usage };
    default:
      return undefined;
  }
}

export function overdueBilling({ billing }: Task): ScheduledAction[] {
  if (billing.unbilled.length === 0) return [];
  return billing.unbilled.flatMap((unbilled) =>
    unbilled.dueAt === null ? [] : [{ kind: "bookAbandoned", unbilled, at: unbilled.dueAt }],
  );
}

export const unbilledRequest = ({ billing }: Task, revision: number): UnbilledRequest | undefined =>
  billing.unbilled.find(({ request }) => request === revision);

/** Bills a request whose response was not used. Only the first caller does so, so no request is billed twice. */
export const recordAbandoned =
  (request: number, usage: ReplyUsage): Command =>
  (task) => {
    const unbilled = unbilledRequest(task, request);
    return unbilled ? [{ type: "ModelAbandoned", data: { request, model: unbilled.model, usage }, content: null }] : [];
  };

export const holdForCap =
  ({ agent, tenantRef, period, measure, limit, until }: SpendCap & { until: Instant }): Command =>
  () => [
    {
      type: "SpendCapReached",
      data: { agent, period, measure, limit, ...(tenantRef && { tenantRef }), until },
      content: null,
    },
  ];

export const liftCap = (): Command => (task) =>
  task.billing.cap && isActive(task.lifecycle) ? [{ type: "TaskResumed", data: {}, content: null }] : [];

export const pauseForNoPrice =
  ({ name }: ModelSettings): Command =>
  () => [
    pausedBecause(
      "model",
      `Model "${name}" has no price, so a limit in usd could never be reached. Give it a price, then resume the task.`,
    ),
  ];
