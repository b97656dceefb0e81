import { createPublicKey, sign, verify } from "node:crypto";
import { z } from "zod";
import { sha256 } from "../core/digest.ts";
import { singleLine } from "../core/text.ts";
import type { Instant } from "../core/time.ts";
import { isoTime } from "../core/time.ts";
import { CorruptLogError } from "../log/envelope.ts";
import { STREAM_PREFIX } from "../log/streams.ts";
import { leafOf, merkleRoot } from "./merkle.ts";

export const SEALS_STREAM = `${STREAM_PREFIX}audit-seals`;

export const headSchema = z.tuple([z.string(), z.int(), z.string()]);
/** A stream's name, its last revision and the hash of the event there. */
export type Head = z.infer<typeof headSchema>;

export const sealSchema = z.object({
  /** The seal's revision in the stream of seals. */
  number: z.int(),
  at: z.string(),
  root: z.string(),
  /** The digest of the previous seal's statement. */
  previous: z.string().nullable(),
  key: z.string(),
  signature: z.string(),
});
export type Seal = z.infer<typeof sealSchema>;

export interface SigningKey {
  id: string;
  /** The key in PEM format. */
  publicKey: string;
  privateKey?: string;
}

export const headLeaf = (head: Head): string => leafOf(head.join(" "));

/** The bytes that are signed. They name no position and no store, so a seal stays valid when the log is moved. */
export function statementOf({ number, at, root, previous, key }: Omit<Seal, "signature">): Buffer {
  return Buffer.from(["perdure seal 1", number, at, root, previous ?? "", key].join("\n"));
}

export const sealDigest = (seal: Seal): string => sha256(statementOf(seal));

/** Throws unless a seal is the next of the chain. With none `before`, it must be the first. */
export function requireFollows(before: Seal | undefined, { number, previous }: Seal): void {
  if (previous !== (before ? sealDigest(before) : null) || number !== (before?.number ?? -1) + 1)
    throw new CorruptLogError({ stream: SEALS_STREAM, revision: number }, "the seal does not follow the one before it");
}

export function signingKeyId(publicKey: string): string {
  return sha256(createPublicKey(publicKey).export({ type: "spki", format: "der" })).slice(0, 16);
}

export function signSeal(
  heads: readonly Head[],
  last: Seal | undefined,
  { id, privateKey = "" }: SigningKey,
  now: Instant,
  number = (last?.number ?? -1) + 1,
): Seal {
  const unsigned = {
    number,
    at: isoTime(now),
    root: merkleRoot(heads.map(headLeaf)),
    previous: last ? sealDigest(last) : null,
    key: id,
  };
  return { ...unsigned, signature: sign(null, statementOf(unsigned), privateKey).toString("base64") };
}

export function sealProblem(seal: Seal, keys: readonly SigningKey[]): string | undefined {
  const key = keys.find(({ id }) => id === seal.key);
  if (!key) return `seal ${seal.number} is signed by the key ${singleLine(seal.key, 40)}, which is not a known one`;
  return verify(null, statementOf(seal), key.publicKey, Buffer.from(seal.signature, "base64"))
    ? undefined
    : `the signature of seal ${seal.number} is not valid`;
}
