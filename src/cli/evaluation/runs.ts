import { briefingSchema } from "../../domain/agent/briefing.ts";
import { isJsonObject, type JsonObject } from "../../domain/core/json.ts";
import { asText } from "../../domain/core/text.ts";
import { backoffMs } from "../../domain/core/time.ts";
import type { Run } from "../../domain/evaluation/checks.ts";
import { SYSTEM_CLOCK } from "../../runtime/core/clock.ts";
import { pause } from "../../runtime/core/notifier.ts";
import type { Client } from "../core/client.ts";
import {
  type EventFragment,
  RunChildrenDocument,
  RunDocument,
  RunEventsDocument,
  RunMessagesDocument,
  RunStepsDocument,
  type TaskFragment,
} from "../core/operations.ts";
import { taskList, taskPart } from "../core/records.ts";

type Events = Pick<EventFragment, "type" | "data">[];

const POLL_MS = 50;

/** Waits until the task has ended, or can go no further by itself. */
export async function finishedRun(client: Client, id: string): Promise<Run & { stuck: string | null }> {
  const fetch = () => taskPart(client, RunDocument, { id });
  let task = await fetch();
  for (
    let polls = 0;
    ["QUEUED", "RUNNING"].includes(task.status) ||
    (task.waitingFor.join() === "TIMER" && task.error !== null && polls < 60);
    polls++
  ) {
    await pause(SYSTEM_CLOCK, backoffMs(polls, POLL_MS, 1000));
    task = await fetch();
  }
  const [steps, messages, children, events] = await Promise.all([
    taskList(client, task, RunStepsDocument, ({ steps }) => steps),
    taskList(client, task, RunMessagesDocument, ({ messages }) => messages),
    taskList(client, task, RunChildrenDocument, ({ children }) => children),
    task.status === "COMPLETED" ? [] : taskList(client, task, RunEventsDocument, ({ events }) => events),
  ]);
  // A dry run gets its children's results for free, so their usage is left out of both baseline and candidate.
  const theirs = (measure: "totalTokens" | "costUsd") =>
    children.reduce((sum, child) => sum + (child.usage[measure] ?? 0), 0);
  const { tenant, subject, status, reply, result, usage, briefing } = task;
  return {
    ...{ id, tenant, subject, status, reply, result, steps },
    diverged: lastData(events, "TaskFailed").cause === "divergence",
    given: [
      ...messages.flatMap(({ role, text }) => (role === "USER" && text ? [text] : [])),
      ...briefingSchema
        .catch([])
        .parse(briefing)
        .map(({ value }) => asText(value)),
    ],
    stuck: getsNoModel(task, events) ? task.error : null,
    tokens: Math.max(0, usage.totalTokens - theirs("totalTokens")),
    costUsd: usage.costUsd && Math.max(0, usage.costUsd - theirs("costUsd")),
    seconds: usage.seconds,
  };
}

/** Whether the model is unavailable, unpriced or held by a spend cap, or a credential is missing. Such a run says nothing about the candidate. */
function getsNoModel({ status, waitingFor }: TaskFragment, events: Events): boolean {
  if (waitingFor.includes("CREDENTIAL")) return true;
  const lastRequest = events.findLast(({ type }) => type === "ModelRequested" || type === "SpendCapReached");
  if (waitingFor.includes("BUDGET") && lastRequest?.type === "SpendCapReached") return true;
  if (status !== "PAUSED") return waitingFor.join() === "TIMER";
  if (events.slice(-3).some(({ type }) => type === "ModelFailed")) return true;
  // A conversation whose replies hold no answer pauses for the same cause, and that is the candidate's doing.
  return lastData(events, "TaskPaused").cause === "model" && !lastData(events, "ModelReplied").nonAnswer;
}

function lastData(events: Events, type: string): JsonObject {
  const data = events.findLast((event) => event.type === type)?.data;
  return isJsonObject(data) ? data : {};
}
