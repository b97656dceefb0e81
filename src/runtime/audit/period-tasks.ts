import { ARCHIVE_STREAM } from "../../domain/archive/events.ts";
import type { BundleLine } from "../../domain/audit/bundle.ts";
import { SEALS_STREAM } from "../../domain/audit/events.ts";
import { isWithin, type PeriodLine, type Span } from "../../domain/audit/period/package.ts";
import type { Head, SigningKey } from "../../domain/audit/seal.ts";
import { CorruptLogError, checkOwnLink, decodeHeader, type StreamHead } from "../../domain/log/envelope.ts";
import { taskIdOf } from "../../domain/log/streams.ts";
import type { Damage } from "../log/damage.ts";
import type { StoredEvent } from "../log/event-store.ts";
import { type EvidenceDeps, type Proof, proofOf, TaskEvidence } from "./evidence.ts";
import { firstWhere } from "./scan.ts";
import { checkHead, disposalAfter, type OpenSeal, openSeal } from "./seal-checks.ts";
import { setAsideIfUnreadable } from "./set-aside.ts";

type Lines = AsyncGenerator<PeriodLine | BundleLine>;

/** Beyond this many, tasks are written as far as they have got, and again later. */
const WAITING_MAX = 50_000;

/** Accounts for each task that a package's seals name. A task is written once, after the last seal that names it. */
export class PeriodTasks {
  /** The tasks that go on past the furthest head so far, with the seal that has it. */
  private readonly waiting = new Map<string, { revision: number; seal: number; index: number }>();
  private readonly writtenDisposals = new Set<number>();
  private readonly evidence: TaskEvidence;

  constructor(
    private readonly deps: EvidenceDeps,
    private readonly span: Span,
    private readonly keys: SigningKey[],
    private readonly damaged: Damage[],
  ) {
    this.evidence = new TaskEvidence(deps);
  }

  async *namedBy(opened: OpenSeal): Lines {
    const { log } = this.deps;
    const named = [...opened.heads.entries()].filter(([, [stream]]) => taskIdOf(stream));
    const refs = named.map(([, [stream, revision]]) => ({ stream, revision }));
    const continues = refs.length === 0 ? [] : await log.continuesPast(refs);
    for (const [place, [index, head]] of named.entries())
      yield* this.unlessDamaged(head[0], this.head(opened, head, index, continues[place] ?? false));
    if (this.waiting.size > WAITING_MAX) yield* this.rest();
  }

  /** The tasks that go on past the seals so far. */
  async *rest(): Lines {
    const { log } = this.deps;
    const waiting = [...this.waiting].sort(([, a], [, b]) => a.seal - b.seal);
    this.waiting.clear();
    let opened: OpenSeal | undefined;
    for (const [stream, { seal, index }] of waiting) {
      if (opened?.seal.number !== seal)
        opened = await openSeal(log, await log.storedAt({ stream: SEALS_STREAM, revision: seal }), this.keys);
      yield* this.unlessDamaged(stream, this.task(stream, { ...opened, index }));
    }
  }

  private async *head(opened: OpenSeal, head: Head, index: number, continues: boolean): Lines {
    const [stream, revision] = head;
    const disposal = await disposalAfter(this.deps.archive, stream, opened);
    if (disposal) return yield* this.disposal(disposal);
    await checkHead(this.deps, head, opened);
    if (revision < (this.waiting.get(stream)?.revision ?? 0)) return;
    if (continues) return void this.waiting.set(stream, { revision, seal: opened.seal.number, index });
    this.waiting.delete(stream);
    yield* this.task(stream, { ...opened, index });
  }

  private async *task(stream: string, cover: OpenSeal & { index: number }): Lines {
    const { log } = this.deps;
    const proof = proofOf(cover);
    if (await this.isOfPeriod(stream, proof)) {
      const task = taskIdOf(stream) ?? "";
      yield { kind: "bundle", format: 1, task };
      yield* this.evidence.of(task, proof);
      yield { kind: "end" };
      return;
    }
    for await (const page of log.storedPages(stream, 0, proof.revision))
      for (const { header } of page) yield { kind: "outside", header: header.toString() };
  }

  /** What a fork inherits does not count, since it happened in another task. */
  private async isOfPeriod(stream: string, { revision }: Proof): Promise<boolean> {
    let [before, found] = [null as StreamHead | null, false];
    for await (const page of this.deps.log.storedPages(stream, 0, revision)) {
      for (const stored of page) {
        const header = decodeHeader(stored);
        checkOwnLink(before, header);
        found ||= isWithin(this.span, header.at);
        before = stored;
      }
    }
    return found;
  }

  private async *disposal(stored: StoredEvent): Lines {
    if (this.writtenDisposals.has(stored.revision)) return;
    const { log, sealer } = this.deps;
    await sealer.seal();
    const { revision, seal, path } = await this.proofOfDisposal(stored);
    const headers: string[] = [];
    for await (const page of log.pages(ARCHIVE_STREAM, stored.revision, revision))
      headers.push(...page.map(({ header }) => header.toString()));
    const plain = await log.plainContent(stored);
    if (!plain) throw new CorruptLogError(stored, "the disposal does not say what it took");
    yield { kind: "disposal", headers, content: plain.toString("base64"), seal, path };
    this.writtenDisposals.add(stored.revision);
  }

  private async proofOfDisposal(disposal: StoredEvent): Promise<Proof> {
    const { log, signer } = this.deps;
    const first = await firstWhere(log, SEALS_STREAM, ({ position }) => position > disposal.position);
    const keys = await signer.all();
    for await (const page of first ? log.pages(SEALS_STREAM, first.revision) : []) {
      for (const stored of page) {
        const opened = await openSeal(log, stored, keys);
        const index = opened.heads.findIndex(([name, at]) => name === ARCHIVE_STREAM && at >= disposal.revision);
        if (index >= 0) return proofOf({ ...opened, index });
      }
    }
    throw new CorruptLogError(disposal, "no valid seal covers the disposal");
  }

  /** Damage costs the package one task, and the package says so. */
  private async *unlessDamaged(stream: string, lines: Lines): Lines {
    if (this.damaged.some((each) => each.stream === stream)) return;
    try {
      yield* lines;
    } catch (error) {
      if (!(error instanceof CorruptLogError)) throw error;
      const { ref, problem: message } = error;
      await setAsideIfUnreadable(this.deps.log, { ...ref, message });
      const problem = `${ref.stream === stream ? "" : `${ref.stream}, `}revision ${ref.revision}: ${message}`;
      this.damaged.push({ stream, revision: ref.revision, problem });
      yield { kind: "damaged", stream, problem };
    }
  }
}
