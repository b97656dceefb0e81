import { CUT_OVER_STREAM, SEALS_STREAM, sealEvents } from "../../domain/audit/events.ts";
import { merkleRoot } from "../../domain/audit/merkle.ts";
import { type Head, headLeaf, type Seal, type SigningKey, sealDigest, sealProblem } from "../../domain/audit/seal.ts";
import { hasCode, messageOf } from "../../domain/core/errors.ts";
import { chunksOf } from "../../domain/core/lists.ts";
import { singleLine, truncate } from "../../domain/core/text.ts";
import type { Frame } from "../../domain/log/content.ts";
import { CorruptLogError, decodeHeader, type EventRef } from "../../domain/log/envelope.ts";
import { isForkStream, isName, taskStream } from "../../domain/log/streams.ts";
import type { Attachments } from "../attachments/attachments.ts";
import { START, type StoredEvent } from "../log/event-store.ts";
import { integrityCheck, type Problem } from "../log/integrity.ts";
import type { Keyring } from "../log/keyring.ts";
import type { Log } from "../log/log.ts";
import { noSuchTask } from "../task/folding.ts";
import type { Deployment } from "../tools/deployment.ts";
import { checkInherited, type InheritedPart, inheritedBy, linkOf } from "./ancestry.ts";
import { macCheck, unauthored } from "./authorship.ts";
import { filesNamedBy } from "./files.ts";
import type { AuditViews, Signer } from "./ports.ts";
import { Unsealed } from "./unsealed.ts";

export interface Verified {
  events: number;
  /** The first problem of each stream, up to `PROBLEMS_MAX`. */
  problems: Problem[];
  /** The latest valid seal that was found. */
  seal: Seal | null;
  unsealedEvents: number;
}

interface VerifierDeps {
  log: Log;
  keyring: Keyring;
  signer: Signer;
  attachments: Attachments;
  audit: AuditViews;
  deployment: () => Deployment;
}

export const PROBLEMS_MAX = 100;
const PROGRESS_EVENTS = 5000;
const HEADS_AT_ONCE = 8;

/** Reads the log itself, and trusts no table. */
export class Verifier {
  constructor(private readonly deps: VerifierDeps) {}

  /** Gives the findings so far from time to time, and last of all the whole. `anchor` is a seal that was kept elsewhere. */
  async *log(anchor: Seal | undefined): AsyncGenerator<Verified> {
    const { log, signer, deployment } = this.deps;
    const findings = noFindings();
    const anchored = await Promise.all(deployment().audit.anchors.map((each) => each.latest?.()));
    const [upTo, keys, check] = [await log.head(), await signer.all(), integrityCheck(log)];
    const [unsealed, withoutMac, isOld] = [new Unsealed(), new Unsealed(), await macCheck(this.deps)];
    let isPastCutOver = false;
    let before: Seal | undefined;
    for await (const stored of log.allEvents(START, upTo)) {
      await collecting(findings, stored, async () => {
        await this.checkFiles(stored, await check(stored));
        if (!isOld(stored)) return;
        if (isPastCutOver) throw unauthored(stored);
        withoutMac.add(stored);
      });
      if (stored.revision === 0 && isForkStream(stored.stream))
        await collecting(findings, stored, async () => checkInherited(log, await linkOf(log, stored)));
      if (stored.stream !== SEALS_STREAM) unsealed.add(stored);
      else {
        await collecting(findings, stored, async () => {
          const { seal, heads } = await this.openSeal(stored, keys);
          const follows = seal.previous === (before ? sealDigest(before) : null);
          before = seal;
          if (!follows) throw new CorruptLogError(stored, "the seal does not follow the one before it");
          findings.seal = seal;
          for (const head of heads) unsealed.cover(head);
          for (const head of isPastCutOver ? [] : heads) withoutMac.cover(head);
          if (!isPastCutOver && heads.some(([stream]) => stream === CUT_OVER_STREAM)) {
            isPastCutOver = true;
            for (const ref of withoutMac.firsts()) note(findings, unauthored(ref));
          }
          for (const some of chunksOf(heads, HEADS_AT_ONCE))
            await Promise.all(some.map((head) => collecting(findings, stored, () => this.checkHead(head, seal))));
        });
      }
      findings.unsealedEvents = unsealed.count;
      if (++findings.events % PROGRESS_EVENTS === 0) yield findings;
    }
    for (const kept of [anchor, ...anchored, before]) {
      if (kept)
        await collecting(findings, { stream: SEALS_STREAM, revision: kept.number }, () => this.checkAnchor(kept, keys));
    }
    yield findings;
  }

  /** For a fork, this includes the events that it inherits, and not what its ancestors did afterwards. */
  async task(id: string): Promise<Verified> {
    const { log } = this.deps;
    const findings = noFindings();
    const stream = taskStream(isName(id) ? id : "-");
    const revision = await this.checkEvents(stream, Infinity, findings);
    let sealed = -1;
    for await (const { seal, heads, index } of this.sealsOver(stream, findings)) {
      const head = heads[index];
      if (head) await collecting(findings, { stream, revision: head[1] }, () => this.checkHead(head, seal));
      if (head && head[1] >= sealed) [findings.seal, sealed] = [seal, head[1]];
    }
    if (findings.events === 0 && findings.problems.length === 0) throw noSuchTask(id);
    findings.unsealedEvents = Math.max(0, revision - sealed);
    await collecting(findings, { stream, revision: 0 }, async () => {
      let isSealed = sealed >= 0;
      for await (const part of inheritedBy(log, stream)) isSealed = await this.checkPart(part, isSealed, findings);
    });
    return findings;
  }

  private async checkFiles(stored: StoredEvent, content: Frame | undefined): Promise<void> {
    const { log, attachments } = this.deps;
    for (const { file, owned } of await filesNamedBy(log, stored, content)) {
      if (!(await attachments.contentOf(owned, file)) && !(await log.isErased(owned)))
        throw new CorruptLogError(stored, `its file ${file.id} is missing, or does not match its digest`);
    }
  }

  /** Gives the last revision that it found. */
  private async checkEvents(stream: string, upTo: number, findings: Verified): Promise<number> {
    const { log } = this.deps;
    const [check, isOld] = [integrityCheck(log), await macCheck(this.deps)];
    let [revision, lastOld] = [-1, -1];
    for await (const page of log.storedPages(stream, 0, upTo)) {
      // Opening an event also checks the blob that it points at.
      for (const stored of page.filter((each) => each.revision <= upTo)) {
        await collecting(findings, stored, async () => {
          await this.checkFiles(stored, await check(stored));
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
    const { value: cut } = await this.sealsOver(CUT_OVER_STREAM).next();
    let sealed = cut ? -1 : Infinity;
    for await (const { seal, heads, index } of cut ? this.sealsOver(stream) : []) {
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
    for await (const { seal, heads, index } of this.sealsOver(stream, findings)) {
      const head = heads[index];
      if (!head || sealed >= revision || (isForkSealed && head[1] > revision)) break;
      await collecting(findings, { stream, revision: head[1] }, () => this.checkHead(head, seal));
      sealed = head[1];
    }
    await collecting(findings, part, () => checkInherited(this.deps.log, part));
    if (!isForkSealed) findings.unsealedEvents += Math.max(0, revision - sealed);
    return isForkSealed || sealed >= 0;
  }

  /** The valid seals that name a stream. The read model says where to look among the older ones. */
  async *sealsOver(
    stream: string,
    findings = noFindings(),
  ): AsyncGenerator<{ seal: Seal; heads: Head[]; index: number }> {
    const { log, audit, signer } = this.deps;
    const [{ numbers, reached }, keys] = [await audit.sealsOf(stream), await signer.all()];
    async function* candidates() {
      for (const revision of numbers) {
        const stored = await log.find(SEALS_STREAM, revision);
        if (stored) yield stored;
        else note(findings, new CorruptLogError({ stream: SEALS_STREAM, revision }, "the seal is missing"));
      }
      for await (const page of log.pages(SEALS_STREAM, reached + 1)) yield* page;
    }
    for await (const stored of candidates()) {
      const opened = await collecting(findings, stored, () => this.openSeal(stored, keys));
      const index = opened?.heads.findIndex(([name]) => name === stream) ?? -1;
      if (opened && index >= 0) yield { ...opened, index };
    }
  }

  private async openSeal(stored: StoredEvent, keys: SigningKey[]): Promise<{ seal: Seal; heads: Head[] }> {
    const { data: seal, content } = await this.deps.log.open(sealEvents, stored);
    const heads = content?.heads ?? [];
    const fits = seal.number === stored.revision && merkleRoot(heads.map(headLeaf)) === seal.root;
    const problem = sealProblem(seal, keys) ?? (fits ? undefined : "the seal does not match what it lists");
    if (problem) throw new CorruptLogError(stored, problem);
    return { seal, heads };
  }

  /** Checks a sealed head against its stream, since EventStoreDB still shows deleted events in the whole log. */
  private async checkHead([stream, revision, hash]: Head, { number }: Seal): Promise<void> {
    const { log } = this.deps;
    const found = await log.find(stream, revision);
    const first = revision === 0 ? found : await log.find(stream, 0);
    if (!first || !found) {
      const missing = first ? Math.min(revision, ((await log.last(stream))?.revision ?? -1) + 1) : 0;
      throw new CorruptLogError(
        { stream, revision: missing },
        `the event is missing, though seal ${number} covers the stream up to revision ${revision}`,
      );
    }
    if (found.hash !== hash)
      throw new CorruptLogError(found, `this event or an earlier one has changed since seal ${number}`);
  }

  private async checkAnchor(kept: Seal, keys: SigningKey[]): Promise<void> {
    const { log } = this.deps;
    const stored = await log.find(SEALS_STREAM, kept.number);
    if (stored && sealDigest(log.peek(sealEvents, stored).data) === sealDigest(kept)) return;
    const ref = { stream: SEALS_STREAM, revision: kept.number };
    const isKeyKnown = keys.some(({ id }) => id === kept.key);
    const forged = isKeyKnown && sealProblem(kept, keys);
    if (forged) throw new CorruptLogError(ref, forged);
    const since = await this.lastTimeUpTo(kept.at);
    const lost = `the events that were stored ${since ? `after ${since} and ` : ""}up to that seal are lost`;
    // A restore also takes away a key that was made after the backup.
    const key = isKeyKnown
      ? ""
      : `. So is its signing key, ${singleLine(kept.key, 40)}, unless the seal is another log's`;
    throw new CorruptLogError(
      ref,
      `the seal of ${kept.at} is not in the log, which has been rolled back or cut: ${lost}${key}`,
    );
  }

  /** When the last event was stored that the log still has from up to that time. */
  private async lastTimeUpTo(time: string): Promise<string | undefined> {
    const { log } = this.deps;
    let last: string | undefined;
    for await (const stored of log.allEvents(START, await log.head())) {
      const at = await collecting(noFindings(), stored, async () => decodeHeader(stored).at);
      if (at && at <= time && (last === undefined || at > last)) last = at;
    }
    return last;
  }
}

const noFindings = (): Verified => ({ events: 0, problems: [], seal: null, unsealedEvents: 0 });

function note({ problems }: Verified, { ref: { stream, revision }, problem }: CorruptLogError): void {
  if (problems.length < PROBLEMS_MAX && !problems.some((each) => each.stream === stream))
    problems.push({ stream, revision, message: problem });
}

/** Runs one check, and adds any error to the findings. Only an outage is thrown on. */
async function collecting<T>(findings: Verified, ref: EventRef, work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    if (hasCode(error, "UNAVAILABLE")) throw error;
    note(
      findings,
      error instanceof CorruptLogError ? error : new CorruptLogError(ref, truncate(messageOf(error), 300)),
    );
    return undefined;
  }
}
