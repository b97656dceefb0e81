import { LRUCache } from "lru-cache";
import { agentStream } from "../../domain/agent/definition.ts";
import { agentVersionIn, type BundleLine, blobNamedIn } from "../../domain/audit/bundle.ts";
import { merkleProof } from "../../domain/audit/merkle.ts";
import { headLeaf, type Seal } from "../../domain/audit/seal.ts";
import { unframe } from "../../domain/log/content.ts";
import { CorruptLogError, decodeHeader } from "../../domain/log/envelope.ts";
import type { Owned } from "../../domain/log/owner.ts";
import { blobStream, taskStream } from "../../domain/log/streams.ts";
import type { Attachment } from "../../domain/task/attachments.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Attachments } from "../attachments/attachments.ts";
import { filesNamedBy } from "./files.ts";
import { type Cover, type SealDeps, sealsOver } from "./seal-checks.ts";
import type { Sealer } from "./sealer.ts";
import { holdsSecret, isChangedWhenShown, type ShownDeps } from "./shown.ts";
import type { Stamper } from "./stamper.ts";
import { pathToTimestamp, timestampIn } from "./timestamps.ts";

export type EvidenceDeps = ShownDeps & SealDeps & { sealer: Sealer; stamper: Stamper; attachments: Attachments };

/** That a seal covers a stream up to a revision, as the stream is stored. */
export interface Proof {
  revision: number;
  seal: Seal;
  path: ReturnType<typeof merkleProof>;
}

export function proofOf({ seal, heads, index }: Cover): Proof {
  return { revision: heads[index]?.[1] ?? -1, seal, path: merkleProof(heads.map(headLeaf), index) };
}

/** A task's bundle, up to its latest seal. */
export async function* evidenceFor(deps: EvidenceDeps, task: Task): AsyncGenerator<BundleLine> {
  await deps.sealer.seal();
  yield { kind: "bundle", format: 1, task: task.id };
  const evidence = new TaskEvidence(deps);
  const proof = await evidence.latestProof(taskStream(task.id));
  yield* evidence.of(task.id, proof, task);
  yield* timestampLines(deps, proof.seal);
  yield { kind: "end" };
}

/** The seals that lead from this one to the first timestamp, and that timestamp. Nothing if there is none. */
export async function* timestampLines({ log, stamper }: EvidenceDeps, from: Seal): AsyncGenerator<BundleLine> {
  await stamper.tryToCover(from);
  const path = await log.unlessDamaged(() => pathToTimestamp(log, from));
  const stamp = path && (await log.unlessDamaged(() => timestampIn(log, path.stored)));
  if (!path || !stamp) return;
  for (const seal of path.seals) yield { kind: "seal", seal };
  yield { kind: "timestamp", token: stamp.token };
}

/** Writes the evidence of the tasks of one export, which share their agent versions. */
export class TaskEvidence {
  private readonly proofs = new LRUCache<string, Proof>({ max: 1000 });

  constructor(private readonly deps: EvidenceDeps) {}

  async latestProof(stream: string): Promise<Proof> {
    const known = this.proofs.get(stream);
    if (known) return known;
    const reach = ({ heads, index }: Cover) => heads[index]?.[1] ?? -1;
    let cover: Cover | undefined;
    for await (const each of sealsOver(this.deps, stream)) if (!cover || reach(each) >= reach(cover)) cover = each;
    if (!cover) throw new CorruptLogError({ stream, revision: 0 }, "no valid seal covers the stream");
    const proof = proofOf(cover);
    this.proofs.set(stream, proof);
    return proof;
  }

  /**
   * The task's events as far as the proof goes, inherited ones first, with the agent versions, blobs and files that they
   * point at. A file is asked of `holder`, or else of the owner of the event that names it.
   */
  async *of(taskId: string, own: Proof, holder?: Owned): AsyncGenerator<BundleLine> {
    const { log, deployment, attachments } = this.deps;
    const { redaction } = deployment().audit;
    const streams = new Set([taskStream(taskId)]);
    const files = new Map<string, { file: Attachment; owned: Owned }>();
    const [namedIn, withheld] = [new Map<string, string>(), new Set<string>()];
    for (const stream of streams) {
      const { revision, seal, path } = stream === taskStream(taskId) ? own : await this.latestProof(stream);
      const { base = 0 } = decodeHeader(await log.storedAt({ stream, revision: 0 }));
      for await (const page of log.pages(stream, 0, base + revision)) {
        for (const stored of page) {
          const version = agentVersionIn(decodeHeader(stored));
          if (version) streams.add(agentStream(version));
          const plain = await log.plainContent(stored);
          const isHidden = !plain || holdsSecret(plain, redaction) || (await isChangedWhenShown(this.deps, stored));
          const shown = isHidden ? undefined : plain;
          const blob = shown && blobNamedIn(unframe(shown));
          if (blob) streams.add(blobStream(blob));
          for (const named of shown ? await filesNamedBy(log, stored, unframe(shown)) : []) {
            files.set(named.file.id, named);
            if (blob) namedIn.set(named.file.id, blobStream(blob));
          }
          if (plain && !shown) withheld.add(stream);
          yield { kind: "event", header: stored.header.toString(), content: shown?.toString("base64") ?? null };
        }
      }
      yield { kind: "proof", seal, path };
    }
    for (const { file, owned } of files.values()) {
      const bytes = (await attachments.contentOf(holder ?? owned, file))?.bytes;
      // Nothing could be checked against a blob of which a part is withheld.
      const isShown =
        bytes && !file.redacted && !withheld.has(namedIn.get(file.id) ?? "") && !holdsSecret(bytes, redaction);
      yield {
        kind: "file",
        id: file.id,
        name: file.name,
        type: file.type,
        content: isShown ? bytes.toString("base64") : null,
      };
    }
  }
}
