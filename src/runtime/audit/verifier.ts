import { CUT_OVER_STREAM, SEALS_STREAM } from "../../domain/audit/events.ts";
import type { Seal } from "../../domain/audit/seal.ts";
import { TIMESTAMPS_STREAM } from "../../domain/audit/timestamp.ts";
import { PerdureError } from "../../domain/core/errors.ts";
import { CorruptLogError, decodeHeader } from "../../domain/log/envelope.ts";
import { isName, taskStream } from "../../domain/log/streams.ts";
import { START } from "../log/event-store.ts";
import { integrityCheck } from "../log/integrity.ts";
import { noSuchTask } from "../task/folding.ts";
import { checkInherited, type InheritedPart, inheritedBy } from "./ancestry.ts";
import { macCheck, unauthored } from "./authorship.ts";
import { collecting, noFindings, note, noteArchiveFailure, type Verified } from "./findings.ts";
import { anchoredSeals, type CheckDeps, checkFiles, checkSegment, LogCheck, segmentsOf } from "./log-check.ts";
import { eventsBetween } from "./scan.ts";
import { checkHead, sealsOver } from "./seal-checks.ts";
import { checkTimestamp, pathToTimestamp } from "./timestamps.ts";
import { Unsealed } from "./unsealed.ts";

const PROGRESS_EVENTS = 5000;

/** Reads the log itself, and trusts no table. */
export class Verifier {
  constructor(private readonly deps: CheckDeps) {}

  /** Gives the findings so far from time to time, and last of all the whole. `anchor` is a seal that was kept elsewhere. */
  async *log(anchor: Seal | undefined): AsyncGenerator<Verified> {
    const findings = noFindings();
    try {
      for (const segment of await segmentsOf(this.deps, findings)) await checkSegment(this.deps, segment, findings);
      yield* this.scan(anchor, findings);
    } catch (error) {
      noteArchiveFailure(findings, error);
    }
    yield findings;
  }

  /** For a fork, this includes the events that it inherits, and not what its ancestors did afterwards. */
  async task(id: string): Promise<Verified> {
    const findings = noFindings();
    await this.checkTask(id, findings).catch((error) => noteArchiveFailure(findings, error));
    return findings;
  }

  private async *scan(anchor: Seal | undefined, findings: Verified): AsyncGenerator<Verified> {
    const { log } = this.deps;
    const [anchored, upTo] = [await anchoredSeals(this.deps), await log.head()];
    const check = await LogCheck.begin(this.deps, findings);
    const [unsealed, withoutMac] = [new Unsealed(), new Unsealed()];
    let isPastCutOver = false;
    for await (const stored of eventsBetween(log, START, upTo)) {
      const { predatesMacs, heads } = await check.event(stored);
      if (predatesMacs && isPastCutOver) note(findings, unauthored(stored));
      else if (predatesMacs) withoutMac.add(stored);
      // A seal and a timestamp each have a signature of their own.
      if (stored.stream !== SEALS_STREAM && stored.stream !== TIMESTAMPS_STREAM) unsealed.add(stored);
      for (const head of heads) unsealed.cover(head);
      for (const head of isPastCutOver ? [] : heads) withoutMac.cover(head);
      if (!isPastCutOver && heads.some(([stream]) => stream === CUT_OVER_STREAM)) {
        isPastCutOver = true;
        for (const ref of withoutMac.firsts()) note(findings, unauthored(ref));
      }
      findings.unsealedEvents = unsealed.count;
      if (++findings.events % PROGRESS_EVENTS === 0) yield findings;
    }
    await check.anchors([anchor, ...anchored]);
  }

  private async checkTask(id: string, findings: Verified): Promise<void> {
    const { log, archive } = this.deps;
    const stream = taskStream(isName(id) ? id : "-");
    const revision = await this.checkEvents(stream, Infinity, findings);
    let sealed = -1;
    for await (const cover of sealsOver(this.deps, stream, findings)) {
      const head = cover.heads[cover.index];
      if (head) await collecting(findings, { stream, revision: head[1] }, () => checkHead(this.deps, head, cover));
      if (head && head[1] >= sealed) [findings.seal, sealed] = [cover.seal, head[1]];
    }
    if (findings.events === 0 && findings.problems.length === 0) {
      const disposal = await archive.disposalOf(stream);
      if (!disposal) throw noSuchTask(id);
      throw new PerdureError(
        "NOT_FOUND",
        `${noSuchTask(id).message} It was disposed of at ${decodeHeader(disposal).at}.`,
      );
    }
    findings.unsealedEvents = Math.max(0, revision - sealed);
    await collecting(findings, { stream, revision: 0 }, async () => {
      let isSealed = sealed >= 0;
      for await (const part of inheritedBy(log, stream)) isSealed = await this.checkPart(part, isSealed, findings);
    });
    await collecting(findings, { stream: TIMESTAMPS_STREAM, revision: 0 }, async () => {
      const path = findings.seal && (await pathToTimestamp(log, findings.seal));
      if (path) findings.timestamp = await checkTimestamp(this.deps, path.stored);
    });
  }

  /** Gives the last revision that it found. */
  private async checkEvents(stream: string, upTo: number, findings: Verified): Promise<number> {
    const { log, archive } = this.deps;
    // The reads below may be answered from a cache.
    const segment = await archive.segmentOf(stream);
    if (segment && !(await checkSegment(this.deps, segment, findings))) return upTo === Infinity ? -1 : upTo;
    const [check, isOld] = [integrityCheck(log), await macCheck(this.deps)];
    let [revision, lastOld] = [-1, -1];
    for await (const page of log.storedPages(stream, 0, upTo)) {
      // Opening an event also checks the blob that it points at.
      for (const stored of page.filter((each) => each.revision <= upTo)) {
        await collecting(findings, stored, async () => {
          await checkFiles(this.deps, stored, await check(stored));
          await log.openTaskEvent(stored);
          if (isOld(stored)) lastOld = stored.revision;
        });
        findings.events++;
        revision = stored.revision;
      }
    }
    const sealed = lastOld < 0 ? Infinity : await this.sealedByCutOver(stream);
    if (lastOld > sealed) note(findings, unauthored({ stream, revision: sealed + 1 }));
    return revision;
  }

  /** The last revision that the seals cover, up to that of the cut-over. Until there is one, nothing is ruled out. */
  private async sealedByCutOver(stream: string): Promise<number> {
    const { value: cut } = await sealsOver(this.deps, CUT_OVER_STREAM).next();
    let sealed = cut ? -1 : Infinity;
    for await (const { seal, heads, index } of cut ? sealsOver(this.deps, stream) : []) {
      if (seal.number > cut.seal.number) break;
      sealed = heads[index]?.[1] ?? sealed;
    }
    return sealed;
  }

  /**
   * A seal over a fork also covers what it inherits, through the link of its first event. Until there is one, only the
   * ancestor's own seals do. Says whether the part is covered.
   */
  private async checkPart(part: InheritedPart, isForkSealed: boolean, findings: Verified): Promise<boolean> {
    const { stream, revision } = part;
    const last = await this.checkEvents(stream, revision, findings);
    if (last < revision) note(findings, new CorruptLogError({ stream, revision: last + 1 }, "the event is missing"));
    let sealed = -1;
    for await (const cover of sealsOver(this.deps, stream, findings)) {
      const head = cover.heads[cover.index];
      if (!head || sealed >= revision || (isForkSealed && head[1] > revision)) break;
      await collecting(findings, { stream, revision: head[1] }, () => checkHead(this.deps, head, cover));
      sealed = head[1];
    }
    await collecting(findings, part, () => checkInherited(this.deps.log, part));
    if (!isForkSealed) findings.unsealedEvents += Math.max(0, revision - sealed);
    return isForkSealed || sealed >= 0;
  }
}
