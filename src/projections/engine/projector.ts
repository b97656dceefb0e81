import { CONTEST_MS } from "../../runtime/cluster/leadership.ts";
import type { Candidate, Candidates } from "../../runtime/cluster/ports.ts";
import type { Logger } from "../../runtime/core/logger.ts";
import { Notifier } from "../../runtime/core/notifier.ts";
import type { Feed } from "../../runtime/log/feed.ts";
import type { Partition, Selection } from "../../runtime/log/selection.ts";
import { partitionsOf } from "../../runtime/log/selection.ts";
import { selectionOf } from "./batches.ts";
import { GroupProjector } from "./group-projector.ts";
import type { GroupName, Projection } from "./projection.ts";
import { GROUPS } from "./projection.ts";
import type { Sources } from "./rebuild.ts";

interface ProjectorDeps extends Sources {
  /** The process's id. */
  id: string;
  projections: readonly Projection[];
  logger: Logger;
  candidates: Candidates;
  /** The process's feed of the whole log. */
  feed: Feed;
  /** Makes a feed, which the caller stops at the process's end. */
  feedOf(selection: Selection): Feed;
}

interface Share {
  group: GroupName;
  partition: Partition;
}

const GROUP_NAMES = Object.keys(GROUPS) as GroupName[];
const keyOf = ({ index, count }: Partition) => `${index + 1} of ${count}`;

/**
 * What one process leads. Every process works this out from the same list, so no election is needed. A partition's groups
 * stay together while processes are few, since they then share one read and one fold. The newest process says how many
 * partitions there are.
 */
export function sharesOf(process: string, candidates: readonly Candidate[]): Share[] {
  const partitions = partitionsOf(candidates.at(-1)?.partitions ?? 0);
  return GROUP_NAMES.flatMap((group, number) => {
    const ready = candidates.filter(({ groups }) => groups.includes(group));
    const first = partitions.length * (number % Math.max(1, Math.floor(ready.length / partitions.length)));
    return partitions
      .filter(({ index }) => ready[(first + index) % ready.length]?.process === process)
      .map((partition) => ({ group, partition }));
  });
}

/** Runs this process's share of the projections. Two may briefly lead the same, which the tables' positions make harmless. */
export class Projector {
  private readonly led = new Map<string, Share & { projector: GroupProjector }>();
  private readonly leaving = new Set<Promise<void>>();
  private readonly feeds = new Map<string, Feed>();
  /** Until when this process stays out of each group that it could not project. */
  private readonly outUntil = new Map<GroupName, number>();
  private readonly notifier = new Notifier(this.deps.clock);
  private readonly stopping = new AbortController();
  private running: Promise<void> | undefined;

  constructor(
    private readonly deps: ProjectorDeps,
    private readonly partitions = 1,
  ) {}

  start(): void {
    this.running = this.loop();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.running;
  }

  /** Whether this process leads any partition of each group. */
  get leading(): Record<string, boolean> {
    const groups = [...this.led.values()].map(({ group }) => group);
    return Object.fromEntries(GROUP_NAMES.map((group) => [group, groups.includes(group)]));
  }

  private async loop(): Promise<void> {
    const { id: process, candidates, clock } = this.deps;
    const { signal } = this.stopping;
    const mayLead = (group: GroupName) => clock.elapsedMs() >= (this.outUntil.get(group) ?? 0);
    while (!signal.aborted) {
      const groups = GROUP_NAMES.filter(mayLead);
      // A process that cannot ask leads nothing.
      const all = await candidates.stand({ process, groups, partitions: this.partitions }).catch(() => []);
      this.lead(sharesOf(process, all).filter(({ group }) => mayLead(group)));
      await this.notifier.wait(CONTEST_MS, signal);
    }
    this.lead([]);
    await Promise.all(this.leaving);
  }

  private lead(shares: Share[]): void {
    const wanted = new Map(shares.map((share) => [`${share.group} ${keyOf(share.partition)}`, share]));
    const ended = [...this.led.keys()].filter((key) => !wanted.has(key));
    const begun = [...wanted].filter(([key]) => !this.led.has(key));
    for (const key of ended) this.leave(key);
    for (const [key, share] of begun) this.led.set(key, { ...share, projector: this.project(key, share) });
    if (ended.length + begun.length > 0 && !this.stopping.signal.aborted)
      this.deps.logger.info(
        { role: "projector", leads: [...wanted.keys()] },
        begun.length > 0 ? "Became the leader" : "No longer the leader",
      );
  }

  private leave(key: string): void {
    const leaving = this.led.get(key)?.projector.stop();
    this.led.delete(key);
    if (leaving) this.leaving.add(leaving);
    void leaving?.then(() => this.leaving.delete(leaving));
  }

  private project(key: string, { group, partition }: Share): GroupProjector {
    const { deps } = this;
    const selection = selectionOf(deps.log, partition);
    const feed = this.feeds.get(keyOf(partition)) ?? (selection ? deps.feedOf(selection) : deps.feed);
    this.feeds.set(keyOf(partition), feed);
    const stepDown = (forMs: number) => {
      this.outUntil.set(group, deps.clock.elapsedMs() + forMs);
      this.leave(key);
      this.notifier.notify();
    };
    const projections = deps.projections.filter((projection) => projection.group === group);
    return new GroupProjector({ ...deps, feed, stepDown }, group, partition, projections);
  }
}
