import { agentStream } from "../../domain/agent/definition.ts";
import { agentVersionIn, type BundleLine, blobNamedIn } from "../../domain/audit/bundle.ts";
import { merkleProof } from "../../domain/audit/merkle.ts";
import { type Head, headLeaf, type Seal } from "../../domain/audit/seal.ts";
import { unframe } from "../../domain/log/content.ts";
import { CorruptLogError, decodeHeader } from "../../domain/log/envelope.ts";
import { blobStream, taskStream } from "../../domain/log/streams.ts";
import type { Attachment } from "../../domain/task/attachments.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Attachments } from "../attachments/attachments.ts";
import { filesNamedBy } from "./files.ts";
import { type SealDeps, sealsOver } from "./seal-checks.ts";
import type { Sealer } from "./sealer.ts";
import { holdsSecret, type ShownDeps } from "./shown.ts";

export type EvidenceDeps = ShownDeps & SealDeps & { sealer: Sealer; attachments: Attachments };

/** The task's events up to its latest seal, inherited ones first, with the agent versions, blobs and files that they point at. */
export async function* evidenceFor(deps: EvidenceDeps, task: Task): AsyncGenerator<BundleLine> {
  const { log, deployment, sealer, attachments } = deps;
  await sealer.seal();
  yield { kind: "bundle", format: 1, task: task.id };
  const streams = new Set([taskStream(task.id)]);
  const files = new Map<string, Attachment>();
  const [namedIn, withheld] = [new Map<string, string>(), new Set<string>()];
  for (const stream of streams) {
    let cover: { seal: Seal; heads: Head[]; index: number; revision: number } | undefined;
    for await (const each of sealsOver(deps, stream)) {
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
        for (const { file } of shown ? await filesNamedBy(log, stored, unframe(shown)) : []) {
          files.set(file.id, file);
          if (blob) namedIn.set(file.id, blobStream(blob));
        }
        if (plain && !shown) withheld.add(stream);
        yield { kind: "event", header: stored.header.toString(), content: shown?.toString("base64") ?? null };
      }
    }
    yield { kind: "proof", seal: cover.seal, path: merkleProof(cover.heads.map(headLeaf), cover.index) };
  }
  for (const file of files.values()) {
    const bytes = (await attachments.contentOf(task, file))?.bytes;
    // Nothing could be checked against a blob of which a part is withheld.
    const isShown =
      bytes &&
      !file.redacted &&
      !withheld.has(namedIn.get(file.id) ?? "") &&
      !holdsSecret(bytes, deployment().audit.redaction);
    yield {
      kind: "file",
      id: file.id,
      name: file.name,
      type: file.type,
      content: isShown ? bytes.toString("base64") : null,
    };
  }
  yield { kind: "end" };
}
