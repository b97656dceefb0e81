import { z } from "zod";
import { UnknownEventError } from "./event-type.ts";

/** Plain content is a salt, one byte for its kind, then the payload. The salt keeps its digest from being guessed. */
const SALT_CHARS = 22;
export const INLINE_MAX_BYTES = 256 * 1024;

const KIND_BYTES = { json: "j", blob: "b", bytes: "r" } as const;
type ContentKind = keyof typeof KIND_BYTES;

export interface Frame {
  kind: ContentKind;
  payload: Buffer;
}

/** The payload of kind `blob` points at JSON that was too large for its event. The name is a digest of those bytes. */
export const blobPointer = z.object({ name: z.string(), chunks: z.int() });
export type BlobPointer = z.infer<typeof blobPointer>;

export function frame(salt: string, { kind, payload }: Frame): Buffer {
  return Buffer.concat([Buffer.from(salt + KIND_BYTES[kind], "latin1"), payload]);
}

export function unframe(plain: Buffer): Frame {
  const kindByte = plain.toString("latin1", SALT_CHARS, SALT_CHARS + 1);
  const kind = (Object.keys(KIND_BYTES) as ContentKind[]).find((name) => KIND_BYTES[name] === kindByte);
  if (!kind) throw new UnknownEventError(`content of kind "${kindByte}"`);
  return { kind, payload: plain.subarray(SALT_CHARS + 1) };
}
