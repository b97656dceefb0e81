import { hasCode } from "../../domain/core/errors.ts";
import { groupsOf } from "../../domain/core/lists.ts";
import type { Instant } from "../../domain/core/time.ts";
import { ownershipOf } from "../../domain/log/owner.ts";
import { namesIn, taskIdOf } from "../../domain/log/streams.ts";
import { kindOf } from "../../domain/task/fork.ts";
import type { Task } from "../../domain/task/task.ts";
import { triggerEvents } from "../../domain/triggers/events.ts";
import { triggerPausedNotice } from "../../domain/triggers/notices.ts";
import { pausedForFailing } from "../../domain/triggers/policy.ts";
import { SCHEDULER } from "../cluster/scheduler.ts";
import { tenantOfEvent } from "../log/codec.ts";
import type { StoredEvent } from "../log/event-store.ts";
import type { Reaction } from "../log/reactor.ts";
import type { NotificationSender } from "../notifications/sender.ts";
import { type AllTriggers, streamOfTrigger, type TriggerDeps } from "./dependencies.ts";
import { Intake } from "./intake.ts";
import { changeTrigger } from "./runs.ts";

/** Reacts to tasks that end: it fires the triggers that follow them, and pauses a trigger whose runs keep failing. */
export async function triggerReactions(all: AllTriggers): Promise<Reaction[]> {
  const known = await all.views.triggers(true);
  if (known.length === 0) return [];
  const followers = groupsOf(
    known.filter(({ kind }) => kind === "TASK_END"),
    ({ tenantRef }) => tenantRef,
  );
  const taskIn = (stored: StoredEvent) => all.reader.require(taskIdOf(stored.stream) ?? "");
  return [
    {
      types: ["TaskFailed", "TaskPaused"],
      react: async (stored) => pauseIfFailing(all.of(tenantOfEvent(stored)), await taskIn(stored)),
    },
    {
      types: ["TaskCompleted", "TaskFailed", "TaskCancelled"],
      async react(stored) {
        const tenantRef = tenantOfEvent(stored);
        const failures: unknown[] = [];
        for (const { name } of followers.get(tenantRef) ?? []) {
          await follow(all.of(tenantRef), name, await taskIn(stored), all.log.peekTaskEvent(stored).at).catch(
            (error) => (hasCode(error, "UNAVAILABLE") ? Promise.reject(error) : failures.push(error)),
          );
        }
        if (failures.length > 0) throw failures[0];
      },
    },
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

async function follow(deps: TriggerDeps, name: string, task: Task, endedAt: Instant): Promise<void> {
  const { id, agent, lifecycle, origin, delegation } = task;
  if (delegation.lineage || kindOf(task) !== "REAL" || !lifecycle.ending) return;
  const trigger = await deps.triggers.load(streamOfTrigger(deps, name));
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
  await new Intake(deps).receive(name, trigger, {
    reason: "task",
    key: id,
    actor: SCHEDULER,
    ...ownershipOf(task),
    payload,
    chain: origin?.chain,
  });
}

export function notifyOfPauses(all: AllTriggers, notifications: NotificationSender): Reaction[] {
  const react = async (stored: StoredEvent) => {
    const { log, triggers } = all.of(tenantOfEvent(stored));
    const [event, trigger] = [await log.open(triggerEvents, stored), await triggers.load(stored.stream)];
    if (event.type === "TriggerPaused" && trigger)
      await notifications.queue(triggerPausedNotice(namesIn(stored.stream)[0], log.tenantRef, trigger, event));
  };
  return notifications.hasChannels ? [{ types: ["TriggerPaused"], react }] : [];
}
