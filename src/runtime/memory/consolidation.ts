import type { Actor } from "../../domain/core/actor.ts";
import { chunksOf } from "../../domain/core/lists.ts";
import type { Instant } from "../../domain/core/time.ts";
import { DAY_MS } from "../../domain/core/zone.ts";
import type { EventRef } from "../../domain/log/envelope.ts";
import type { EventIn } from "../../domain/log/event-type.ts";
import { consolidationEvents, consolidationStream, type Tally } from "../../domain/memory/events.ts";
import { LATEST, parseMemoryId } from "../../domain/memory/slot.ts";
import type { StarterDeps } from "../agent/starter.ts";
import { SCHEDULER } from "../cluster/scheduler.ts";
import type { Limits } from "../core/limits.ts";
import type { Logger } from "../core/logger.ts";
import { Aggregates } from "../log/aggregates.ts";
import { mayWrite, readerOf } from "./access.ts";
import { memoriesAmong, startHelperTasks } from "./helper-tasks.ts";
import type { Memories } from "./memories.ts";
import type { ConsolidationScope } from "./ports.ts";

export interface Consolidation {
  startedAt: Instant;
  /** When the previous consolidation began. */
  since: Instant;
  revision: number;
  finishedAt: Instant | null;
  tally: Tally;
  tasks: string[];
}

type ConsolidationDeps = StarterDeps & { memories: Memories; logger: Logger; limits: Limits };

const EMPTY_TALLY: Tally = { expired: 0, merged: 0, raised: 0, archived: 0, studied: 0, compressed: 0 };
const DEFAULT_SETTINGS = { archiveAfterMs: 90 * DAY_MS, withModel: false };
const EPISODES_FOR_A_TASK = 20;
const TASKS_FOR_A_RUN = 100;
const IMPORTANCE_STEP = 0.1;

function evolveConsolidation(
  last: Consolidation | undefined,
  event: EventIn<typeof consolidationEvents>,
): Consolidation {
  const begun = {
    startedAt: event.at,
    since: last?.startedAt ?? 0,
    revision: event.revision,
    finishedAt: null,
    tally: EMPTY_TALLY,
    tasks: [],
  };
  return event.type === "ConsolidationStarted" ? begun : { ...(last ?? begun), ...event.data, finishedAt: event.at };
}

/**
 * Expires, merges and summarises an agent's memories in one tenant. Each step is safe to repeat, so an interrupted run
 * is redone.
 */
export class Consolidator {
  private readonly runs: Aggregates<typeof consolidationEvents, Consolidation>;

  constructor(private readonly deps: ConsolidationDeps) {
    this.runs = new Aggregates(deps, {
      catalog: consolidationEvents,
      evolve: evolveConsolidation,
      encryptedFor: () => null,
      cached: true,
    });
  }

  last(agent: string): Promise<Consolidation | undefined> {
    return this.runs.load(this.deps.log.own(consolidationStream(agent)));
  }

  async run(agent: string, actor: Actor): Promise<Consolidation | undefined> {
    const stream = this.deps.log.own(consolidationStream(agent));
    const { state: run } = await this.runs.execute(stream, actor, (last) =>
      last?.finishedAt === null ? [] : [{ type: "ConsolidationStarted", data: {}, content: null }],
    );
    if (!run) return undefined;
    const deployment = this.deps.deployment();
    const { archiveAfterMs, withModel } = deployment.code.get(agent)?.memory?.consolidation ?? DEFAULT_SETTINGS;
    const data = { tally: { ...EMPTY_TALLY }, tasks: [] as string[] };
    for (const owner of readerOf(deployment, agent, null).owners.filter((each) => mayWrite(deployment, agent, each))) {
      const scope = { owner, now: run.startedAt, since: run.since, oldBefore: run.startedAt - archiveAfterMs };
      await this.tidy(scope, data.tally);
      await this.processEpisodes(agent, scope, withModel ? { stream, revision: run.revision } : undefined, data);
    }
    return (
      await this.runs.execute(stream, actor, (last) =>
        last?.finishedAt === null ? [{ type: "ConsolidationFinished", data, content: null }] : [],
      )
    ).state;
  }

  private async tidy(scope: ConsolidationScope, tally: Tally): Promise<void> {
    const { index, store } = this.deps.memories;
    const raise = (id: string, to: (importance: number) => number) =>
      store.change(id, SCHEDULER, ({ version, importance: before }) => {
        const importance = Math.min(1, Number(to(before).toFixed(2)));
        return importance > before ? [{ type: "MemoryRaised", data: { version, importance }, content: null }] : [];
      });
    await index.reachHead();
    for (const id of await index.expired(scope)) tally.expired += Number(await store.archive(id, SCHEDULER, "expired"));
    for (const ids of await index.duplicates(scope)) {
      const [kept, ...others] = (await store.findAll(ids)).sort((a, b) => Number(b.keyed) - Number(a.keyed));
      if (!kept) continue;
      // Memories under different keys are about different things, so only those with no key are merged.
      const copies = others.filter(({ key }) => key === null);
      await raise(kept.id, () => Math.max(0, ...copies.map(({ importance }) => importance)));
      for (const { id } of copies) tally.merged += Number(await store.archive(id, SCHEDULER, "merged", kept.id));
    }
    for (const id of await index.wellUsed(scope))
      tally.raised += Number(await raise(id, (importance) => importance + IMPORTANCE_STEP));
  }

  /** Has a model study and compress episodes. Without `requestedBy`, it only archives the unused ones. */
  private async processEpisodes(
    agent: string,
    scope: ConsolidationScope,
    requestedBy: EventRef | undefined,
    { tally, tasks }: Pick<Consolidation, "tally" | "tasks">,
  ): Promise<void> {
    const { index, store, lineage } = this.deps.memories;
    await index.reachHead();
    const unused = await index.unused(scope);
    if (!requestedBy) {
      for (const id of unused.flat()) tally.archived += Number(await store.archive(id, SCHEDULER, "unused"));
      return;
    }
    for (const [goal, groups] of [
      ["study", await index.unstudied(scope)],
      ["compress", unused],
    ] as const) {
      const tasksBefore = tasks.length;
      for (const ids of groups.flatMap((group) => chunksOf(group, EPISODES_FOR_A_TASK))) {
        if (tasks.length - tasksBefore >= TASKS_FOR_A_RUN) break;
        const found = await store.findAll(ids);
        // A model would bring back, as a fact or in a summary, what has been corrected.
        const overtaken = await lineage.correctionEffects(found, LATEST);
        const episodes = found.filter(({ id }) => !overtaken.has(id));
        for (const id of goal === "compress" ? overtaken.keys() : [])
          tally.archived += Number(await store.archive(id, SCHEDULER, "unused"));
        const [first] = episodes;
        if (!first) continue;
        if (goal === "compress" && episodes.length === 1) {
          tally.archived += Number(await store.archive(first.id, SCHEDULER, "unused"));
          continue;
        }
        const items = episodes.flatMap(({ id, text, occurredAt: at }) =>
          [parseMemoryId(id) ?? []].flat().map((source) => ({ text, at, source })),
        );
        const started = await startHelperTasks(this.deps, { agent, goal, scope: first, items, requestedBy });
        if (started.length > 0) tally[goal === "study" ? "studied" : "compressed"] += episodes.length;
        for (const { task, items: given } of started) {
          tasks.push(task);
          for (const id of goal === "study" ? memoriesAmong(given) : [])
            await store.change(id, SCHEDULER, ({ version }) => [
              { type: "MemoryStudied", data: { version, task }, content: null },
            ]);
        }
      }
    }
  }
}
