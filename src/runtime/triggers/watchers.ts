import { briefingRoom, shownBytes } from "../../domain/agent/prompt/opening.ts";
import { messageOf } from "../../domain/core/errors.ts";
import type { JsonObject } from "../../domain/core/json.ts";
import { batchesOf } from "../../domain/core/lists.ts";
import type { Instant } from "../../domain/core/time.ts";
import type { NewTriggerEvent, Sightings } from "../../domain/triggers/events.ts";
import { obstacle, runId } from "../../domain/triggers/policy.ts";
import { skipped } from "../../domain/triggers/schedule.ts";
import { ENTRIES_REMEMBERED, entriesToDrop } from "../../domain/triggers/sightings.ts";
import type { Trigger } from "../../domain/triggers/state.ts";
import { requireAgent } from "../agent/deployment.ts";
import { withDeadline } from "../core/deadline.ts";
import type { Limits } from "../core/limits.ts";
import type { Look } from "./contract.ts";
import type { TriggerDeps } from "./dependencies.ts";
import { fired } from "./runs.ts";
import { outlookOf } from "./schedules.ts";

export type WatcherDeps = TriggerDeps & { limits: Limits };

interface News {
  seen: Sightings;
  changes: JsonObject[];
}

const LOOK_MS = 60_000;
const CHANGES_TOLD = 200;

/**
 * Compares a watched source with the last look that was logged, and gives a run as many changes as it can be shown
 * whole. The rest are queued in the log for further runs. Files and pages are not looked at while no run could take
 * the news, so what changes meanwhile is told once, together. `takeLook` says whether a look is due, and counts it as made.
 */
export async function decideOnSource(
  deps: WatcherDeps,
  name: string,
  trigger: Trigger,
  { now, abort, takeLook }: { now: Instant; abort: AbortSignal; takeLook: () => boolean },
): Promise<NewTriggerEvent[] | "wait"> {
  const { look, isFeed } = deps.deployment().triggers.get(name) ?? {};
  if (!look) return "wait";
  const isBlocked = trigger.seen !== null && obstacle(trigger, null, await outlookOf(deps, trigger), now) !== undefined;
  const wantsLook = isFeed || (!isBlocked && trigger.queue.length === 0);
  let news: News | undefined;
  if (wantsLook && takeLook()) {
    try {
      news = newsIn(trigger, await withDeadline(deps.clock, LOOK_MS, abort, look));
    } catch (error) {
      if (abort.aborted) return [];
      // A look costs nothing, so it is tried for as long as it takes, and logged once.
      if (trigger.errors === 0) return [skipped("error", null, messageOf(error))];
    }
  }
  if (!isBlocked && trigger.queue.length + (news?.changes.length ?? 0) > 0)
    return [await tell(deps, name, trigger, news)];
  if (!news || (trigger.seen && news.seen.length === 0 && trigger.errors === 0)) return isBlocked ? "wait" : [];
  const { seen, changes } = news;
  return [{ type: "SourceObserved", data: {}, content: { seen, ...(changes.length > 0 && { queued: changes }) } }];
}

/** The first look finds no changes. Throws when the queue has no room for them, so that none is marked as seen. */
function newsIn({ seen: last, rules, queue }: Trigger, found: Look): News {
  const before = last ?? new Map<string, string>();
  const changed = [...found].filter(([key, { digest }]) => before.get(key) !== digest);
  const isFiles = rules.kind === "FILES";
  const gone = isFiles ? [...before.keys()].filter((key) => !found.has(key)) : entriesToDrop(before, found);
  const seen: Sightings = [
    ...changed.map(([key, { digest }]): Sightings[number] => [key, digest]),
    ...gone.map((key): Sightings[number] => [key, null]),
  ];
  if (!last) return { seen, changes: [] };
  const changes = [
    ...changed.map(([key, { item }]) => ({ change: before.has(key) ? "changed" : "added", ...item })),
    // Old entries drop out of a feed, which is no news.
    ...(isFiles ? gone.map((path) => ({ change: "removed", path })) : []),
  ];
  if (queue.length > 0 && queue.length + changes.length > ENTRIES_REMEMBERED)
    throw new Error(
      `${queue.length} changes wait for runs, and ${changes.length} more have no room until those are taken.`,
    );
  return { seen, changes };
}

function tell(deps: WatcherDeps, name: string, trigger: Trigger, news: News | undefined): Promise<NewTriggerEvent> {
  const { rules, queue, revision } = trigger;
  const { models } = requireAgent(deps.deployment(), rules.agent, rules.priority);
  const room = Math.min(deps.limits.toolResultShownBytes, briefingRoom(models[0]));
  const all = [...queue, ...(news?.changes ?? [])];
  // The brackets and commas of the list count too.
  const [told = []] = batchesOf(all.slice(0, CHANGES_TOLD), (change) => shownBytes(change) + 1, room - 1);
  const dequeued = Math.min(queue.length, told.length);
  const queued = all.slice(Math.max(queue.length, told.length));
  const rest =
    all.length > told.length
      ? `. These are ${told.length} of ${all.length} changes, and further runs get the rest`
      : "";
  return fired(
    deps,
    trigger,
    { reason: "change", task: runId(name, `revision ${revision}`), ...(dequeued > 0 && { dequeued }) },
    {
      briefing: [{ label: `What is watched has changed${rest}`, value: told }],
      ...(news && { seen: news.seen }),
      ...(queued.length > 0 && { queued }),
    },
  );
}
