import { briefingMaxBytes, shownBytes } from "../../domain/agent/prompt/opening.ts";
import { messageOf } from "../../domain/core/errors.ts";
import type { JsonObject } from "../../domain/core/json.ts";
import { batchesOf } from "../../domain/core/lists.ts";
import type { Instant } from "../../domain/core/time.ts";
import type { DigestChanges, NewTriggerEvent } from "../../domain/triggers/events.ts";
import { ENTRIES_REMEMBERED, entriesToDrop } from "../../domain/triggers/feed-entries.ts";
import { reasonNotToRun, runId } from "../../domain/triggers/policy.ts";
import { skipped } from "../../domain/triggers/schedule.ts";
import type { Trigger } from "../../domain/triggers/state.ts";
import { requireAgent } from "../agent/deployment.ts";
import { withDeadline } from "../core/deadline.ts";
import type { SourceContents } from "./contract.ts";
import { configured, type TriggerDeps } from "./dependencies.ts";
import { fired } from "./runs.ts";
import { runConditionsOf } from "./schedules.ts";

interface PollResult {
  seen: DigestChanges;
  changes: JsonObject[];
}

const POLL_TIMEOUT_MS = 60_000;
const CHANGES_PER_RUN_MAX = 200;

/**
 * Polls a watched source, compares it with the last logged poll, and gives a run as many changes as it can be shown in
 * full. The rest are queued in the log for further runs. Files and pages are not polled while no run could start, so
 * what changes meanwhile is reported together. `startPollIfDue` says whether a poll is due, and counts it as made.
 */
export async function decideOnSource(
  deps: TriggerDeps,
  name: string,
  trigger: Trigger,
  { now, abort, startPollIfDue }: { now: Instant; abort: AbortSignal; startPollIfDue: () => boolean },
): Promise<NewTriggerEvent[] | "wait"> {
  const { poll, isFeed } = (await configured(deps, name)) ?? {};
  if (!poll) return "wait";
  const isBlocked =
    trigger.seen !== null && reasonNotToRun(trigger, null, await runConditionsOf(deps, trigger), now) !== undefined;
  const wantsPoll = isFeed || (!isBlocked && trigger.queue.length === 0);
  let polled: PollResult | undefined;
  if (wantsPoll && startPollIfDue()) {
    try {
      polled = compareWithLastPoll(trigger, await withDeadline(deps.clock, POLL_TIMEOUT_MS, abort, poll));
    } catch (error) {
      if (abort.aborted) return [];
      // A poll costs nothing, so a failing one is retried without limit, and only its first failure is logged.
      if (trigger.errors === 0) return [skipped("error", null, messageOf(error))];
    }
  }
  if (!isBlocked && trigger.queue.length + (polled?.changes.length ?? 0) > 0)
    return [await fireWithChanges(deps, name, trigger, polled)];
  if (!polled || (trigger.seen && polled.seen.length === 0 && trigger.errors === 0)) return isBlocked ? "wait" : [];
  const { seen, changes } = polled;
  return [{ type: "SourceObserved", data: {}, content: { seen, ...(changes.length > 0 && { queued: changes }) } }];
}

/** The first poll finds no changes. If the queue has no room for them this throws, so that none counts as seen. */
function compareWithLastPoll({ seen: last, rules, queue }: Trigger, found: SourceContents): PollResult {
  const before = last ?? new Map<string, string>();
  const changed = [...found].filter(([key, { digest }]) => before.get(key) !== digest);
  const isFiles = rules.kind === "FILES";
  const gone = isFiles ? [...before.keys()].filter((key) => !found.has(key)) : entriesToDrop(before, found);
  const seen: DigestChanges = [
    ...changed.map(([key, { digest }]): DigestChanges[number] => [key, digest]),
    ...gone.map((key): DigestChanges[number] => [key, null]),
  ];
  if (!last) return { seen, changes: [] };
  const changes = [
    ...changed.map(([key, { item }]) => ({ change: before.has(key) ? "changed" : "added", ...item })),
    // Old entries drop out of a feed all the time, so only removed files count as changes.
    ...(isFiles ? gone.map((path) => ({ change: "removed", path })) : []),
  ];
  if (queue.length > 0 && queue.length + changes.length > ENTRIES_REMEMBERED)
    throw new Error(
      `${queue.length} changes wait for runs, and ${changes.length} more have no room until those are taken.`,
    );
  return { seen, changes };
}

function fireWithChanges(
  deps: TriggerDeps,
  name: string,
  trigger: Trigger,
  polled: PollResult | undefined,
): Promise<NewTriggerEvent> {
  const { rules, queue, revision } = trigger;
  const { models } = requireAgent(deps.deployment(), rules.agent, rules.priority);
  const room = Math.min(deps.limits.toolResultShownBytes, briefingMaxBytes(models[0]));
  const all = [...queue, ...(polled?.changes ?? [])];
  // The brackets and commas of the list count too.
  const [taken = []] = batchesOf(all.slice(0, CHANGES_PER_RUN_MAX), (change) => shownBytes(change) + 1, room - 1);
  const dequeued = Math.min(queue.length, taken.length);
  const queued = all.slice(Math.max(queue.length, taken.length));
  const rest =
    all.length > taken.length
      ? `. These are ${taken.length} of ${all.length} changes, and further runs get the rest`
      : "";
  return fired(
    deps,
    trigger,
    {
      reason: "change",
      task: runId(deps.log.tenantRef, name, `revision ${revision}`),
      ...(dequeued > 0 && { dequeued }),
    },
    {
      briefing: [{ label: `What is watched has changed${rest}`, value: taken }],
      ...(polled && { seen: polled.seen }),
      ...(queued.length > 0 && { queued }),
    },
  );
}
