import type { Instant } from "../../domain/core/time.ts";
import { streamIn } from "../../domain/log/tenant.ts";
import { removeTrigger } from "../../domain/triggers/commands.ts";
import type { NewTriggerEvent } from "../../domain/triggers/events.ts";
import { instantsOf } from "../../domain/triggers/schedule.ts";
import type { Trigger } from "../../domain/triggers/state.ts";
import { triggerStream } from "../../domain/triggers/streams.ts";
import { RunningJobs } from "../cluster/running-jobs.ts";
import { type Job, SCHEDULER, TICK_MS } from "../cluster/scheduler.ts";
import type { Deployment } from "../tools/deployment.ts";
import { syncWithConfig } from "./definitions.ts";
import { type AllTriggers, streamOfTrigger, type TriggerDeps } from "./dependencies.ts";
import { routeWaiting } from "./routing.ts";
import { changeTrigger } from "./runs.ts";
import { decideOnSchedule } from "./schedules.ts";
import { decideOnSource } from "./watchers.ts";

/** A trigger that has fallen far behind makes at most this many decisions per tick. */
const DECISIONS_MAX = 100;
const RETRY_MS = 10_000;

/** Fires triggers when they are due. It keeps only the time of each next decision, and the streams hold the rest. */
export function triggerJob(all: AllTriggers): Job {
  const runningJobs = new RunningJobs(all);
  /** By the trigger's stream. */
  const nextDecisions = new Map<string, { revision: number; until: Instant }>();
  /** When each watcher last polled its source. Watchers are in the config, where names are unique. */
  const polledAt = new Map<string, Instant>();
  let synced: Deployment | undefined;

  const pollDueAt = (name: string, { rules }: Trigger) => (polledAt.get(name) ?? -Infinity) + (rules.everyMs ?? 0);

  async function decide(
    deps: TriggerDeps,
    name: string,
    trigger: Trigger,
    abort: AbortSignal,
  ): Promise<NewTriggerEvent[] | "wait"> {
    const now = deps.clock.now();
    if (trigger.removed || trigger.paused) return [];
    if (trigger.goal === null) return removeTrigger(trigger, now);
    if (trigger.rules.source === null) return decideOnSchedule(deps, name, trigger, now, abort);
    const startPollIfDue = () => {
      const isDue = trigger.seen === null || pollDueAt(name, trigger) <= now;
      if (isDue) polledAt.set(name, now);
      return isDue;
    };
    return decideOnSource(deps, name, trigger, { now, abort, startPollIfDue });
  }

  function nextDecision(name: string, trigger: Trigger, isWaiting: boolean): Instant {
    if (trigger.removed || trigger.paused) return Infinity;
    const now = all.clock.now();
    const retry = isWaiting || trigger.queue.length > 0 ? now + RETRY_MS : Infinity;
    if (trigger.rules.source === null)
      return Math.min(retry, instantsOf(trigger, trigger.cursor, Infinity, 1)[0] ?? Infinity);
    const dueAt = pollDueAt(name, trigger);
    return Math.min(retry, dueAt > now ? dueAt : now + (trigger.rules.everyMs ?? 0));
  }

  async function advance(deps: TriggerDeps, name: string, abort: AbortSignal): Promise<void> {
    for (let decisions = 0; decisions < DECISIONS_MAX && !abort.aborted; decisions++) {
      const seen = await changeTrigger(deps, name, SCHEDULER, () => []);
      if (!seen) return;
      // A check or a poll can be slow, so the stream is not locked meanwhile.
      const verdict = await decide(deps, name, seen, abort);
      const decided = verdict === "wait" ? [] : verdict;
      const unlessChanged = (each: Trigger | undefined) => (each?.revision === seen.revision ? decided : []);
      const trigger = (decided.length > 0 && (await changeTrigger(deps, name, SCHEDULER, unlessChanged))) || seen;
      for (const { type, data } of decided.filter(isWarning)) deps.logger.warn({ trigger: name, ...data }, type);
      // The trigger's subject was erased and the config still names the trigger, so it must be defined again.
      if (trigger.removed && trigger.rules.fromConfig && decided.length > 0) synced = undefined;
      if (decided.length > 0 && trigger.rules.source === null) continue;
      nextDecisions.set(streamOfTrigger(deps, name), {
        revision: trigger.revision,
        until: nextDecision(name, trigger, verdict === "wait"),
      });
      return;
    }
  }

  async function route(deps: TriggerDeps, name: string): Promise<void> {
    const trigger = await deps.triggers.load(streamOfTrigger(deps, name));
    if (trigger) await routeWaiting(deps, name, trigger);
  }

  return {
    name: "fire triggers",
    everyMs: TICK_MS,
    overlaps: true,
    async run(abort) {
      const deployment = all.deployment();
      if (synced !== deployment) {
        await runningJobs.run("read the config's triggers", async () => {
          await syncWithConfig(all, deployment);
          synced = deployment;
        });
      }
      if (synced !== deployment) return;
      const rounds = (await all.views.triggers(false)).flatMap(({ name, tenantRef, revision, waiting }) => {
        const stream = streamIn(tenantRef, triggerStream(name));
        const next = nextDecisions.get(stream);
        const isDue = !next || next.revision < revision || next.until <= all.clock.now();
        return [
          isDue && runningJobs.run(stream, () => advance(all.of(tenantRef), name, abort)),
          waiting && runningJobs.run(`deliveries to ${stream}`, () => route(all.of(tenantRef), name)),
        ];
      });
      await Promise.all(rounds);
    },
  };
}

function isWarning({ type, content }: NewTriggerEvent): boolean {
  return type === "TriggerMissed" || type === "TriggerPaused" || (type === "TriggerSkipped" && content !== null);
}
