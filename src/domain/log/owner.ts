import { createCipheriv, createHmac, hash } from "node:crypto";
import { z } from "zod";
import { sha256 } from "../core/digest.ts";
import { memoize } from "../core/memoize.ts";
import { decrypt, type EncryptionKey, encrypt, IV_BYTES } from "./encryption.ts";

/**
 * All content is encrypted for an owner: a subject, a task that has no subject, a tenant, or else the deployment.
 * Every name, digest and further key that comes from an owner's key is derived in this file.
 */
export interface Owner {
  /** The owner's opaque id in the log, which is also the id of its key. */
  ref: string;
  /** The name of a subject or a tenant, and null for any other owner. */
  name: string | null;
  key: EncryptionKey;
}

/** How an event's data names an owner. With no subject, `keyRef` is the key of the task or delivery that it comes from. */
export const ownedSchema = z.object({ subjectRef: z.string().nullable(), keyRef: z.string().optional() });
export type Owned = z.infer<typeof ownedSchema>;

/**
 * The id of the key that encrypts something. It is null for the deployment's own content, and for a task that release
 * 0.1.0 began with no subject.
 */
export const ownerRefOf = ({ subjectRef, keyRef }: Owned): string | null => subjectRef ?? keyRef ?? null;

/** Copies the owner fields to something that is derived from `Owned` data, so that both are erased together. */
export const ownershipOf = ({ subjectRef, keyRef }: Owned): Owned => (keyRef ? { subjectRef, keyRef } : { subjectRef });

/** A keyed digest, which reveals nothing without the key. With no owner it is release 0.1.0's plain digest. */
export function digestFor(owner: Pick<Owner, "key"> | null, input: string | Buffer): string {
  return owner ? keyedDigest(owner.key.secret, input).toString("hex") : sha256(input);
}

/** Derives a stable name of 32 hex digits, for a stream or for an event's data. */
export function nameFor(owner: Pick<Owner, "key"> | null, ...parts: unknown[]): string {
  return digestFor(owner, JSON.stringify(parts)).slice(0, 32);
}

/** Derives a key for one purpose. Stored names are digests of JSON lists, so none of them can equal it. */
export function secretFor(owner: Owner, purpose: string): Buffer {
  return keyedDigest(owner.key.secret, `secret ${purpose}`);
}

/**
 * Gives the first 8 characters of a term's keyed digest. A hash behind a secret prefix costs less than an HMAC, and is as
 * safe when most of the result is dropped.
 */
export function termDigester(owner: Owner, purpose: string): (term: string) => string {
  const prefix = secretFor(owner, `terms ${purpose}`).toString("base64", 0, 24);
  return (term) => hash("sha256", prefix + term, "base64url").slice(0, 8);
}

/** Encrypts blocks of 16 bytes, each by itself, for the index of events. One key serves all owners, since a search spans them. */
export const termScrambler = memoize((deployment: Owner): ((blocks: Buffer) => Buffer) => {
  const cipher = createCipheriv("aes-256-ecb", secretFor(deployment, "terms of events"), null).setAutoPadding(false);
  return (blocks) => cipher.update(blocks);
});

/**
 * Gives an event's MAC, in 32 hex digits, from its hash. A hash behind a secret prefix is a sound MAC here, since the
 * input has one length and half of the result is dropped.
 */
export const authenticator = memoize((deployment: Owner): ((eventHash: string) => string) => {
  const prefix = secretFor(deployment, "authorship").toString("hex");
  return (eventHash) => sha256(prefix + eventHash).slice(0, 32);
});

const textSecretsOf = memoize((owner: Owner) => ({ iv: secretFor(owner, "iv"), text: secretFor(owner, "text") }));

/** The result is deterministic for one text and `boundTo`, so that a read model can be compared with its rebuild. */
export function encryptText(owner: Owner, boundTo: string, text: string): Buffer {
  const secrets = textSecretsOf(owner);
  const iv = keyedDigest(secrets.iv, `${boundTo}\n${text}`).subarray(0, IV_BYTES);
  return encrypt(secrets.text, iv, boundTo, Buffer.from(text));
}

/** Gives undefined if the key is another owner's, or the bytes were changed. */
export function decryptText(owner: Owner, boundTo: string, encrypted: Buffer): string | undefined {
  return decrypt(textSecretsOf(owner).text, boundTo, encrypted)?.toString();
}

function keyedDigest(secret: Buffer, input: string | Buffer): Buffer {
  return createHmac("sha256", secret).update(input).digest();
}
