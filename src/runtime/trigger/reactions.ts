import { ownedLike } from "../../domain/log/owner.ts";
import { taskIdOf, triggerStream } from "../../domain/log/streams.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import { taskEvents } from "../../domain/task/events.ts";
import { kindOf } from "../../domain/task/fork/state.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Instant } from "../../domain/time.ts";
import { pausedForFailing } from "../../domain/trigger/policy.ts";
import { SCHEDULER } from "../cluster/scheduler.ts";
import type { Reaction } from "../log/reactor.ts";
import { Intake } from "./intake.ts";
import type { TriggerParts } from "./parts.ts";
import { changeTrigger } from "./runs.ts";

/** What the end of a task means for triggers: a reason to fire, or one failure too many. */
export async function triggerReactions(parts: TriggerParts): Promise<Reaction[]> {
  const known = await parts.views.triggers(true);
  if (known.length === 0) return [];
  const intake = new Intake(parts);
  const followers = known.filter(({ kind }) => kind === "TASK_END").map(({ name }) => name);
  const onTask = (types: TaskEvent["type"][], react: (task: Task, at: Instant) => Promise<void>): Reaction => ({
    types,
    react: async (stored) =>
      react(await parts.reader.require(taskIdOf(stored.stream) ?? ""), parts.log.peek(taskEvents, stored).at),
  });
  return [
    onTask(["TaskFailed", "TaskPaused"], (task) => pauseIfFailing(parts, task)),
    ...followers.map((name) =>
      onTask(["TaskCompleted", "TaskFailed", "TaskCancelled"], (task, at) => follow(parts, intake, name, task, at)),
    ),
  ];
}

async function pauseIfFailing(parts: TriggerParts, { origin, id }: Task): Promise<void> {
  const name = origin?.trigger;
  if (!name) return;
  await changeTrigger(parts, name, SCHEDULER, async (trigger) => {
    if (!trigger || trigger.paused || trigger.removed) return [];
    const { maxFailures } = trigger.rules;
    const failures = await parts.views.failures(name, trigger.forgivenAt, maxFailures);
    // The run's own error may be about a subject, so it is pointed at and not quoted.
    return failures.filter(Boolean).length < maxFailures
      ? []
      : [pausedForFailing(maxFailures, "runs", `See task ${id}.`)];
  });
}

async function follow(parts: TriggerParts, intake: Intake, name: string, task: Task, endedAt: Instant): Promise<void> {
  const { id, agent, life, origin, delegation } = task;
  if (delegation.lineage || kindOf(task) !== "REAL" || !life.ending) return;
  const trigger = await parts.triggers.load(triggerStream(name));
  const after = trigger?.rules.after;
  if (!after || trigger.removed || endedAt < trigger.since) return;
  if ((after.agent ?? agent) !== agent || !after.endings.includes(life.ending)) return;
  const payload = {
    taskId: id,
    agent,
    status: life.ending,
    result: await parts.reader.answer(task),
    error: life.error,
  };
  await intake.receive(name, trigger, {
    reason: "task",
    key: id,
    actor: SCHEDULER,
    ...ownedLike(task),
    payload,
    chain: origin?.chain,
  });
}
