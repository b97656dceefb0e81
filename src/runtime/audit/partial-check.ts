import type { Segment } from "../../domain/archive/events.ts";
import type { Progress } from "../../domain/audit/verification.ts";
import { asObject } from "../../domain/core/json.ts";
import { decodeHeader, type EventRef, missingEvent } from "../../domain/log/envelope.ts";
import { type Position, START, type StoredEvent } from "../log/event-store.ts";
import type { Problem } from "../log/integrity.ts";
import { collecting, noFindings, noteArchiveFailure, PROBLEMS_MAX } from "./findings.ts";
import { anchoredSeals, type CheckDeps, checkSegment, LogCheck, segmentsOf } from "./log-check.ts";
import { eventsBetween, unlessCorrupt } from "./scan.ts";

export interface PartialResult {
  problems: Problem[];
  newEvents: number;
  oldEvents: number;
  segments: number;
  progress: Progress;
}

/** A log of up to this many events is checked whole in each run. */
const OLD_EVENTS_MIN = 1000;

export const noProgress = (logId: string): Progress => ({
  logId,
  checkedTo: START,
  checkedEvents: 0,
  rotatedTo: START,
  rotatedToSegment: "",
  turnEnd: START,
  failedEvents: [],
  failedSegments: [],
});

/**
 * One scheduled verification. It checks what failed before, all that is new, and the next of `parts` shares of the old
 * events and of the archive's segments.
 */
export class PartialCheck {
  private readonly findings = noFindings();
  private readonly progress: Progress;
  private readonly checkedSegments = new Set<string>();
  private readonly counts = { newEvents: 0, oldEvents: 0 };

  constructor(
    private readonly deps: CheckDeps,
    private readonly before: Progress,
    private readonly parts: number,
    private readonly stopping: AbortSignal,
  ) {
    this.progress = structuredClone(before);
  }

  async run(): Promise<PartialResult> {
    const { findings, progress } = this;
    await this.checkAll().catch((error) => noteArchiveFailure(findings, error));
    return { problems: findings.problems, ...this.counts, segments: this.checkedSegments.size, progress };
  }

  private async checkAll(): Promise<void> {
    const { deps, findings, before } = this;
    const [anchored, upTo] = [await anchoredSeals(deps), await deps.log.head()];
    const segments = new Map((await segmentsOf(deps, findings)).map((each) => [each.segment, each]));
    this.progress.failedSegments = before.failedSegments.filter((id) => segments.has(id));
    for (const id of [...before.failedSegments, ...this.rotateSegments([...segments.keys()])])
      await this.segment(segments.get(id));
    const check = await LogCheck.begin(deps, findings);
    await this.checkNew(check, upTo, segments);
    await check.anchors(anchored);
    for (const ref of before.failedEvents) await this.checkAgain(check, ref);
    // A check remembers where each stream has got to, so one that goes back begins anew.
    await this.checkOld(await LogCheck.begin(deps, findings));
  }

  private async checkNew(check: LogCheck, upTo: Position, segments: Map<string, Segment>): Promise<void> {
    const { progress } = this;
    for await (const stored of eventsBetween(this.deps.log, this.before.checkedTo, upTo)) {
      await this.event(check, stored);
      if (stored.type === "SegmentArchived")
        await this.segment(segments.get(String(unlessCorrupt(() => asObject(decodeHeader(stored).data).segment))));
      progress.checkedTo = stored.position;
      progress.checkedEvents++;
      this.counts.newEvents++;
    }
  }

  private async checkOld(check: LogCheck): Promise<void> {
    const { progress, before, counts } = this;
    const share = Math.max(OLD_EVENTS_MIN, Math.ceil(before.checkedEvents / this.parts));
    if (before.rotatedTo === START) progress.turnEnd = before.checkedTo;
    for await (const stored of eventsBetween(this.deps.log, before.rotatedTo, progress.turnEnd)) {
      if (counts.oldEvents === share) return;
      await this.event(check, stored);
      progress.rotatedTo = stored.position;
      counts.oldEvents++;
    }
    progress.rotatedTo = START;
  }

  /** The next share of the segments. They go in the order of their names, which archiving and disposal do not upset. */
  private rotateSegments(ids: string[]): string[] {
    const sorted = ids.toSorted();
    const next = Math.max(
      0,
      sorted.findIndex((id) => id > this.before.rotatedToSegment),
    );
    const share = [...sorted.slice(next), ...sorted.slice(0, next)].slice(0, Math.ceil(ids.length / this.parts));
    this.progress.rotatedToSegment = share.at(-1) ?? "";
    return share;
  }

  private async checkAgain(check: LogCheck, ref: EventRef): Promise<void> {
    const { log, archive } = this.deps;
    const faults = this.findings.faults;
    await collecting(this.findings, ref, async () => {
      const stored = await log.find(ref.stream, ref.revision);
      if (stored) await check.again(stored);
      else if (!(await archive.disposalOf(ref.stream))) throw missingEvent(ref.stream, ref.revision);
    });
    if (this.findings.faults === faults)
      this.progress.failedEvents = this.progress.failedEvents.filter((each) => !isSame(each, ref));
  }

  private async event(check: LogCheck, stored: StoredEvent): Promise<void> {
    this.stopping.throwIfAborted();
    const { findings, progress } = this;
    const faults = findings.faults;
    await check.event(stored);
    const { failedEvents } = progress;
    if (
      findings.faults > faults &&
      failedEvents.length < PROBLEMS_MAX &&
      !failedEvents.some((ref) => isSame(ref, stored))
    )
      failedEvents.push({ stream: stored.stream, revision: stored.revision });
  }

  private async segment(segment: Segment | undefined): Promise<void> {
    this.stopping.throwIfAborted();
    if (!segment || this.checkedSegments.has(segment.segment)) return;
    this.checkedSegments.add(segment.segment);
    const isWhole = await checkSegment(this.deps, segment, this.findings);
    const others = this.progress.failedSegments.filter((id) => id !== segment.segment);
    this.progress.failedSegments = isWhole ? others : [...others, segment.segment].slice(0, PROBLEMS_MAX);
  }
}

const isSame = (a: EventRef, b: EventRef) => a.stream === b.stream && a.revision === b.revision;
