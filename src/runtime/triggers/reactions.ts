import type { Instant } from "../../domain/core/time.ts";
import { ownershipOf } from "../../domain/log/owner.ts";
import { namesIn, taskIdOf } from "../../domain/log/streams.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import { kindOf } from "../../domain/task/fork.ts";
import type { Task } from "../../domain/task/task.ts";
import { triggerEvents } from "../../domain/triggers/events.ts";
import { triggerPausedNotice } from "../../domain/triggers/notices.ts";
import { pausedForFailing } from "../../domain/triggers/policy.ts";
import { triggerStream } from "../../domain/triggers/streams.ts";
import { SCHEDULER } from "../cluster/scheduler.ts";
import type { StoredEvent } from "../log/event-store.ts";
import type { Reaction } from "../log/reactor.ts";
import type { NotificationSender } from "../notifications/sender.ts";
import type { TriggerDeps } from "./dependencies.ts";
import { Intake } from "./intake.ts";
import { changeTrigger } from "./runs.ts";

/** Reacts to tasks that end: it fires the triggers that follow them, and pauses a trigger whose runs keep failing. */
export async function triggerReactions(deps: TriggerDeps): Promise<Reaction[]> {
  const known = await deps.views.triggers(true);
  if (known.length === 0) return [];
  const intake = new Intake(deps);
  const followers = known.filter(({ kind }) => kind === "TASK_END").map(({ name }) => name);
  const onTask = (types: TaskEvent["type"][], react: (task: Task, at: Instant) => Promise<void>): Reaction => ({
    types,
    react: async (stored) =>
      react(await deps.reader.require(taskIdOf(stored.stream) ?? ""), deps.log.peekTaskEvent(stored).at),
  });
  return [
    onTask(["TaskFailed", "TaskPaused"], (task) => pauseIfFailing(deps, task)),
    ...followers.map((name) =>
      onTask(["TaskCompleted", "TaskFailed", "TaskCancelled"], (task, at) => follow(deps, intake, name, task, at)),
    ),
  ];
}

async function pauseIfFailing(deps: TriggerDeps, { origin, id }: Task): Promise<void> {
  const name = origin?.trigger;
  if (!name) return;
  await changeTrigger(deps, name, SCHEDULER, async (trigger) => {
    if (!trigger || trigger.paused || trigger.removed) return [];
    const { maxFailures } = trigger.rules;
    const failures = await deps.views.failures(name, trigger.failuresCountFrom, maxFailures);
    // The run's own error may be about a subject, so it is pointed at and not quoted.
    return failures.filter(Boolean).length < maxFailures
      ? []
      : [pausedForFailing(maxFailures, "runs", `See task ${id}.`)];
  });
}

async function follow(deps: TriggerDeps, intake: Intake, name: string, task: Task, endedAt: Instant): Promise<void> {
  const { id, agent, lifecycle, origin, delegation } = task;
  if (delegation.lineage || kindOf(task) !== "REAL" || !lifecycle.ending) return;
  const trigger = await deps.triggers.load(triggerStream(name));
  const after = trigger?.rules.after;
  if (!after || trigger.removed || endedAt < trigger.since) return;
  if ((after.agent ?? agent) !== agent || !after.endings.includes(lifecycle.ending)) return;
  const payload = {
    taskId: id,
    agent,
    status: lifecycle.ending,
    result: await deps.reader.answer(task),
    error: lifecycle.error,
  };
  await intake.receive(name, trigger, {
    reason: "task",
    key: id,
    actor: SCHEDULER,
    ...ownershipOf(task),
    payload,
    chain: origin?.chain,
  });
}

export function notifyOfPauses({ log, triggers }: TriggerDeps, notifications: NotificationSender): Reaction[] {
  const react = async (stored: StoredEvent) => {
    const [event, trigger] = [await log.open(triggerEvents, stored), await triggers.load(stored.stream)];
    if (event.type === "TriggerPaused" && trigger)
      await notifications.queue(triggerPausedNotice(namesIn(stored.stream)[0], trigger, event));
  };
  return notifications.hasChannels ? [{ types: ["TriggerPaused"], react }] : [];
}
