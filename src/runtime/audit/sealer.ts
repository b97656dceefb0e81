import { SEALS_STREAM, sealEvents } from "../../domain/audit/events.ts";
import { type Head, type Seal, signSeal } from "../../domain/audit/seal.ts";
import { TIMESTAMPS_STREAM } from "../../domain/audit/timestamp.ts";
import { VERIFICATIONS_STREAM } from "../../domain/audit/verification.ts";
import { RunningJobs } from "../cluster/running-jobs.ts";
import { type Job, SCHEDULER } from "../cluster/scheduler.ts";
import type { Clock } from "../core/clock.ts";
import { withDeadline } from "../core/deadline.ts";
import { KeyedLock } from "../core/keyed-lock.ts";
import type { Logger } from "../core/logger.ts";
import type { Position, StoredEvent } from "../log/event-store.ts";
import { START } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";
import type { Cursor } from "../log/reactor.ts";
import { StreamEnd } from "../log/stream-end.ts";
import type { Deployment } from "../tools/deployment.ts";
import { cutOver } from "./authorship.ts";
import type { Anchor, Signer } from "./ports.ts";
import { unlessCorrupt } from "./scan.ts";

interface SealerDeps {
  log: Log;
  signer: Signer;
  deployment: () => Deployment;
  logger: Logger;
  clock: Clock;
}

const HEADS_MAX = 1500;
const SEALS_PER_PUBLISH = 100;
/** What these streams record follows from a seal or from the clock. If it caused a seal, an idle log would never rest. */
const QUIET_STREAMS = [TIMESTAMPS_STREAM, VERIFICATIONS_STREAM];

/** Signs the heads of the streams that have changed. A head that is sealed twice does no harm. */
export class Sealer {
  private readonly seals: StreamEnd<typeof sealEvents>;
  private readonly lock = new KeyedLock();
  private isCutOver = false;
  /** The quiet heads between the cursor and a later position, which wait for the next seal. This saves reading them again. */
  private waiting: { cursor: Position; upTo: Position; heads: Map<string, Head> } | undefined;

  constructor(
    private readonly deps: SealerDeps,
    private readonly cursor: Cursor,
  ) {
    this.seals = new StreamEnd(deps, sealEvents);
  }

  /** The latest seal that is not damaged. */
  async latest(): Promise<Seal | undefined> {
    const { log } = this.deps;
    for (let stored = await this.seals.last(SEALS_STREAM); stored; ) {
      const seal = this.sealIn(stored);
      if (seal || stored.revision === 0) return seal;
      stored = await log.find(SEALS_STREAM, stored.revision - 1);
    }
    return undefined;
  }

  async page(after: number, limit: number): Promise<Seal[]> {
    const seals: Seal[] = [];
    for await (const page of this.deps.log.storedPages(SEALS_STREAM, after + 1, after + limit))
      seals.push(...page.flatMap((stored) => this.sealIn(stored) ?? []));
    return seals;
  }

  /**
   * Seals every event that has been stored by now. If there are only timestamps and results of verification, they wait
   * for another event, unless `evenIfQuiet` is set.
   */
  seal({ evenIfQuiet = false } = {}): Promise<void> {
    const { log } = this.deps;
    return this.lock.run("", async () => {
      if (!this.isCutOver && (await log.head()) !== START) {
        await cutOver(this.deps);
        this.isCutOver = true;
      }
      const [upTo, { position: cursor }] = [await log.head(), await this.cursor.read()];
      if (cursor >= upTo) return;
      const waiting = this.waiting?.cursor === cursor ? this.waiting : undefined;
      const heads = new Map(waiting?.heads);
      const flush = async (position: Position) => {
        if (heads.size > 0) await this.sign([...heads.values()]);
        heads.clear();
        await this.cursor.write(position);
      };
      for await (const { stream, revision, hash, position } of log.allLocations(waiting?.upTo ?? cursor, upTo)) {
        // A tombstone has no hash.
        if (stream !== SEALS_STREAM && hash !== "") heads.set(stream, [stream, revision, hash]);
        if (heads.size === HEADS_MAX) await flush(position);
      }
      const isQuiet = heads.size > 0 && [...heads.keys()].every((stream) => QUIET_STREAMS.includes(stream));
      if (isQuiet && !evenIfQuiet) this.waiting = { cursor, upTo, heads };
      else await flush(upTo);
    });
  }

  jobs(): Job[] {
    const { deployment } = this.deps;
    const runningJobs = new RunningJobs(this.deps);
    let sealedAt = -Infinity;
    const seal = async () => {
      if (this.deps.clock.elapsedMs() - sealedAt < deployment().audit.sealEveryMs) return;
      await this.seal();
      sealedAt = this.deps.clock.elapsedMs();
    };
    const publish = (signal: AbortSignal) =>
      Promise.all(
        deployment().audit.anchors.map((anchor) => runningJobs.run(anchor.name, () => this.publish(anchor, signal))),
      );
    return [
      { name: "seal the log", run: seal },
      { name: "publish seals", overlaps: true, run: publish },
    ];
  }

  private async sign(heads: Head[]): Promise<void> {
    const key = await this.deps.signer.current();
    const readable = await this.latest();
    await this.seals.append(SEALS_STREAM, SCHEDULER, (last, now) => ({
      type: "LogSealed",
      data: signSeal(heads, this.sealIn(last) ?? readable, key, now, (last?.revision ?? -1) + 1),
      content: { heads },
    }));
  }

  /** An anchor that is not known to have any seal gets only the latest, which vouches for all before it. */
  private async publish(anchor: Anchor, signal: AbortSignal): Promise<void> {
    const reached = (await anchor.reached()) ?? ((await this.latest())?.number ?? 0) - 1;
    const seals = await this.page(reached, SEALS_PER_PUBLISH);
    if (seals.length > 0) await withDeadline(this.deps.clock, 15_000, signal, (inner) => anchor.add(seals, inner));
  }

  /** Undefined for a seal that is damaged. Sealing goes on past it, and verification reports it. */
  private sealIn(stored: StoredEvent | undefined): Seal | undefined {
    return stored && unlessCorrupt(() => this.deps.log.peek(sealEvents, stored).data);
  }
}
