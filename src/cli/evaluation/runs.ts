import type { Run } from "../../domain/evaluation/checks.ts";
import type { Briefing } from "../../domain/task/origin/events.ts";
import { asText } from "../../domain/text.ts";
import { backoffMs } from "../../domain/time.ts";
import { pause } from "../../runtime/async/bell.ts";
import type { Client } from "../client.ts";
import type { TaskRecord } from "../records.ts";
import { TASK_FIELDS, taskList, taskPart } from "../records.ts";

const POLL_MS = 50;

/** Waits until the task has ended, or can go no further by itself. */
export async function finishedRun(client: Client, id: string): Promise<Run> {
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
  const [steps, messages] = await Promise.all([
    taskList<Run["steps"][number]>(client, task, ["steps"], "cause text calls { tool arguments result status }"),
    taskList<{ role: string; text: string | null }>(client, task, ["messages"], "role text"),
  ]);
  const { subject, status, reply, result, usage, error, briefing } = task;
  return {
    ...{ id, subject, status, reply, result, steps },
    diverged: error?.startsWith("The fork diverged") ?? false,
    given: [
      ...messages.flatMap(({ role, text }) => (role === "USER" && text ? [text] : [])),
      ...briefing.map(({ value }) => asText(value)),
    ],
    tokens: usage.totalTokens,
    costUsd: usage.costUsd,
    seconds: usage.seconds,
  };
}
