import { sign, verify } from "node:crypto";
import { z } from "zod";
import type { SigningKey } from "../audit/seal.ts";

const blockSchema = z.object({
  /** The number of the object that holds it. */
  part: z.int(),
  offset: z.int(),
  length: z.int(),
  digest: z.string(),
  /** The positions of its first and last event. */
  first: z.string(),
  last: z.string(),
});
export type BlockEntry = z.infer<typeof blockSchema>;

export const manifestSchema = z.object({
  format: z.literal(1),
  segment: z.string(),
  logId: z.string(),
  /** In the order of their positions. */
  blocks: z.array(blockSchema),
  /** For each stream, the blocks that have its events: the block's index, and the stream's first revision in it. */
  streams: z.record(z.string(), z.array(z.tuple([z.int(), z.int()]))),
});
export type Manifest = z.infer<typeof manifestSchema>;

/** The manifest is kept as the text that was signed. */
export const signedManifestSchema = z.object({ manifest: z.string(), key: z.string(), signature: z.string() });
export type SignedManifest = z.infer<typeof signedManifestSchema>;

const statementOf = (manifest: string) => Buffer.from(`perdure segment 1\n${manifest}`);

export function signManifest(contents: Manifest, { id, privateKey = "" }: SigningKey): SignedManifest {
  const manifest = JSON.stringify(contents);
  return { manifest, key: id, signature: sign(null, statementOf(manifest), privateKey).toString("base64") };
}

export function isSignedBy(keys: readonly SigningKey[], { manifest, key, signature }: SignedManifest): boolean {
  const signer = keys.find(({ id }) => id === key);
  return !!signer && verify(null, statementOf(manifest), signer.publicKey, Buffer.from(signature, "base64"));
}

type Named = { logId: string; segment: string };

/** The names of all of a segment's objects begin with this. */
export const folderOf = ({ logId, segment }: Named): string => `${logId}/${segment}/`;
export const manifestName = (named: Named): string => `${folderOf(named)}manifest.json.gz`;
export const partName = (named: Named, part: number): string => `${folderOf(named)}part-${part}.bin`;
