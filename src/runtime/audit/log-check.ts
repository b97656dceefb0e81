import { ARCHIVE_STREAM, type Segment } from "../../domain/archive/events.ts";
import { SEALS_STREAM, sealEvents } from "../../domain/audit/events.ts";
import { type Head, requireFollows, type Seal, type SigningKey } from "../../domain/audit/seal.ts";
import { TIMESTAMPS_STREAM } from "../../domain/audit/timestamp.ts";
import { chunksOf } from "../../domain/core/lists.ts";
import type { Frame } from "../../domain/log/content.ts";
import { CorruptLogError } from "../../domain/log/envelope.ts";
import { isForkStream } from "../../domain/log/streams.ts";
import type { Attachments } from "../attachments/attachments.ts";
import type { StoredEvent } from "../log/event-store.ts";
import { integrityCheck } from "../log/integrity.ts";
import type { Deployment } from "../tools/deployment.ts";
import { checkInherited, linkOf } from "./ancestry.ts";
import { macCheck } from "./authorship.ts";
import { filesNamedBy } from "./files.ts";
import { collecting, PROBLEMS_MAX, type Verified } from "./findings.ts";
import { checkAnchor, checkHead, openSeal, type SealDeps } from "./seal-checks.ts";
import { checkTimestamp } from "./timestamps.ts";

export interface CheckDeps extends SealDeps {
  attachments: Attachments;
  deployment: () => Deployment;
}

const HEADS_AT_ONCE = 8;

/** Checks events in the order of the whole log, from any position on, and adds what is wrong to the findings. */
export class LogCheck {
  private checkIntegrity: ReturnType<typeof integrityCheck>;
  private lastSeal: Seal | undefined;

  private constructor(
    private readonly deps: CheckDeps,
    private readonly findings: Verified,
    private readonly keys: SigningKey[],
    private readonly isOld: (stored: StoredEvent) => boolean,
  ) {
    this.checkIntegrity = integrityCheck(deps.log);
  }

  /** Call it after reading the position to check up to, so that it knows the key of every seal before that. */
  static async begin(deps: CheckDeps, findings: Verified): Promise<LogCheck> {
    return new LogCheck(deps, findings, await deps.signer.all(), await macCheck(deps));
  }

  /** `predatesMacs` is as `macCheck` has it. `heads` are those of a valid seal. */
  async event(stored: StoredEvent): Promise<{ predatesMacs: boolean; heads: Head[] }> {
    const { deps, findings } = this;
    const predatesMacs = await collecting(findings, stored, async () => {
      await checkFiles(deps, stored, await this.checkIntegrity(stored));
      return this.isOld(stored);
    });
    if (stored.revision === 0 && isForkStream(stored.stream))
      await collecting(findings, stored, async () => checkInherited(deps.log, await linkOf(deps.log, stored)));
    if (stored.stream === TIMESTAMPS_STREAM)
      findings.timestamp =
        (await collecting(findings, stored, () => checkTimestamp(deps, stored))) ?? findings.timestamp;
    const heads = stored.stream === SEALS_STREAM && (await collecting(findings, stored, () => this.seal(stored)));
    return { predatesMacs: predatesMacs ?? false, heads: heads || [] };
  }

  /** Checks an event out of its order, so it first forgets how far each stream has got. */
  async again(stored: StoredEvent): Promise<void> {
    this.checkIntegrity = integrityCheck(this.deps.log);
    await this.event(stored);
  }

  /** Checks that the log has these seals, and the last that was met. */
  async anchors(kept: (Seal | undefined)[]): Promise<void> {
    for (const seal of [...kept, this.lastSeal].filter((each) => each !== undefined)) {
      const ref = { stream: SEALS_STREAM, revision: seal.number };
      await collecting(this.findings, ref, () => checkAnchor(this.deps.log, seal, this.keys));
    }
  }

  private async seal(stored: StoredEvent): Promise<Head[]> {
    const { deps, findings } = this;
    const opened = await openSeal(deps.log, stored, this.keys);
    const { seal, heads } = opened;
    const known = this.lastSeal;
    this.lastSeal = seal;
    const before = known?.number === seal.number - 1 ? known : await this.sealAt(seal.number - 1);
    requireFollows(before, seal);
    findings.seal = seal;
    for (const some of chunksOf(heads, HEADS_AT_ONCE))
      await Promise.all(some.map((head) => collecting(findings, stored, () => checkHead(deps, head, opened))));
    return heads;
  }

  private async sealAt(number: number): Promise<Seal | undefined> {
    const stored = number < 0 ? undefined : await this.deps.log.find(SEALS_STREAM, number);
    return stored && this.deps.log.peek(sealEvents, stored).data;
  }
}

/** The latest seal of each place outside the database that can be read back. */
export function anchoredSeals({ deployment }: CheckDeps): Promise<(Seal | undefined)[]> {
  return Promise.all(deployment().audit.anchors.map((each) => each.latest?.()));
}

export async function checkFiles(deps: CheckDeps, stored: StoredEvent, content: Frame | undefined): Promise<void> {
  const { log, attachments } = deps;
  for (const { file, owned } of await filesNamedBy(log, stored, content)) {
    if (!(await attachments.contentOf(owned, file)) && !(await log.isErased(owned)))
      throw new CorruptLogError(stored, `its file ${file.id} is missing, or does not match its digest`);
  }
}

export async function segmentsOf({ archive }: CheckDeps, findings: Verified): Promise<Segment[]> {
  return (await collecting(findings, { stream: ARCHIVE_STREAM, revision: 0 }, () => archive.segments())) ?? [];
}

/** Says whether the segment is whole. Each segment's problem is kept, though they all name the archive's stream. */
export async function checkSegment({ archive }: CheckDeps, segment: Segment, findings: Verified): Promise<boolean> {
  const problem = await archive.check(segment);
  if (problem && findings.problems.length < PROBLEMS_MAX) findings.problems.push(problem);
  return !problem;
}
