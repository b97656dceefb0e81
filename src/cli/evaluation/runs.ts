import { asText } from "../../domain/core/text.ts";
import { backoffMs } from "../../domain/core/time.ts";
import type { Run } from "../../domain/evaluation/checks.ts";
import type { Briefing } from "../../domain/triggers/saved-state.ts";
import { pause } from "../../runtime/core/notifier.ts";
import type { Client } from "../core/client.ts";
import type { Page, TaskRecord } from "../core/records.ts";
import { TASK_FIELDS, taskList, taskPart } from "../core/records.ts";

const POLL_MS = 50;

/** Waits until the task has ended, or can go no further by itself. */
export async function finishedRun(client: Client, id: string): Promise<Run & { stuck: string | null }> {
  type Whole = TaskRecord & { usage: { seconds: number }; briefing: Briefing };
  const fetch = () => taskPart<Whole>(client, id, `${TASK_FIELDS} briefing usage { seconds }`);
  let task = await fetch();
  for (
    let polls = 0;
    ["QUEUED", "RUNNING"].includes(task.status) ||
    (task.waitingFor.join() === "TIMER" && task.error !== null && polls < 60);
    polls++
  ) {
    await pause(backoffMs(polls, POLL_MS, 1000));
    task = await fetch();
  }
  const [steps, messages, children] = await Promise.all([
    taskList<Run["steps"][number]>(client, task, ["steps"], "cause text calls { tool arguments result status }"),
    taskList<{ role: string; text: string | null }>(client, task, ["messages"], "role text"),
    taskList<Pick<TaskRecord, "usage">>(client, task, ["children"], "usage { totalTokens costUsd }"),
  ]);
  // A rehearsal gets its children's results for nothing, so theirs is left out on both sides.
  const theirs = (measure: "totalTokens" | "costUsd") =>
    children.reduce((sum, child) => sum + (child.usage[measure] ?? 0), 0);
  // Such a run says nothing of the candidate, so it must not be judged.
  const isHeld = /^No model is called, since the cap|^Model ".*" has no price/.test(task.error ?? "");
  const isModelAway =
    task.status === "PAUSED"
      ? (await lastEventTypes(client, task)).includes("ModelFailed")
      : task.waitingFor.join() === "TIMER";
  const { subject, status, reply, result, usage, error, briefing } = task;
  return {
    ...{ id, subject, status, reply, result, steps },
    diverged: error?.startsWith("The fork diverged") ?? false,
    given: [
      ...messages.flatMap(({ role, text }) => (role === "USER" && text ? [text] : [])),
      ...briefing.map(({ value }) => asText(value)),
    ],
    stuck: isModelAway || isHeld ? task.error : null,
    tokens: Math.max(0, usage.totalTokens - theirs("totalTokens")),
    costUsd: usage.costUsd && Math.max(0, usage.costUsd - theirs("costUsd")),
    seconds: usage.seconds,
  };
}

async function lastEventTypes(client: Client, { id, revision }: TaskRecord): Promise<string[]> {
  const { events } = await taskPart<{ events: Page<{ type: string }> }>(
    client,
    id,
    `events(afterRevision: ${revision - 3}) { nodes { type } }`,
  );
  return events.nodes.map(({ type }) => type);
}
