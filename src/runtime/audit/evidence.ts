import { agentStream } from "../../domain/agent/definition.ts";
import { agentVersionIn, type BundleLine, blobNamedIn } from "../../domain/audit/bundle.ts";
import { merkleProof } from "../../domain/audit/merkle.ts";
import { type Head, headLeaf, type Seal } from "../../domain/audit/seal.ts";
import { unframe } from "../../domain/log/content.ts";
import { CorruptLogError, decodeHeader } from "../../domain/log/envelope.ts";
import { blobStream, taskStream } from "../../domain/log/streams.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Sealer } from "./sealer.ts";
import { holdsSecret, type ShownDeps } from "./shown.ts";
import type { Verifier } from "./verifier.ts";

/** The task's events up to its latest seal, inherited ones first, with the agent versions and blobs that they point at. */
export async function* evidenceFor(
  { log, deployment, verifier, sealer }: ShownDeps & { verifier: Verifier; sealer: Sealer },
  task: Task,
): AsyncGenerator<BundleLine> {
  await sealer.seal();
  yield { kind: "bundle", format: 1, task: task.id };
  const streams = new Set([taskStream(task.id)]);
  for (const stream of streams) {
    let cover: { seal: Seal; heads: Head[]; index: number; revision: number } | undefined;
    for await (const each of verifier.sealsOver(stream)) {
      const revision = each.heads[each.index]?.[1] ?? -1;
      if (revision >= (cover?.revision ?? 0)) cover = { ...each, revision };
    }
    if (!cover) throw new CorruptLogError({ stream, revision: 0 }, "no valid seal covers the stream");
    const { base = 0 } = decodeHeader(await log.storedAt({ stream, revision: 0 }));
    for await (const page of log.pages(stream, 0, base + cover.revision)) {
      for (const stored of page) {
        const version = agentVersionIn(decodeHeader(stored));
        if (version) streams.add(agentStream(version));
        const plain = await log.plainContent(stored);
        const blob = plain && blobNamedIn(unframe(plain));
        if (blob) streams.add(blobStream(blob));
        const shown = plain && !holdsSecret(plain, deployment().audit.redaction) ? plain : undefined;
        yield { kind: "event", header: stored.header.toString(), content: shown?.toString("base64") ?? null };
      }
    }
    yield { kind: "proof", seal: cover.seal, path: merkleProof(cover.heads.map(headLeaf), cover.index) };
  }
  yield { kind: "end" };
}
