import { randomBytes } from "node:crypto";
import { decrypt, encrypt, IV_BYTES } from "../../../domain/log/encryption.ts";
import { digestFor, type Owner } from "../../../domain/log/owner.ts";
import { isTenantRef, tenantOfRef } from "../../../domain/log/tenant.ts";
import type { Sql } from "../../../runtime/core/sql.ts";
import { SetupError } from "../../core/setup-error.ts";

/**
 * `perdure_keys.subjects` has a row for every owner: each subject, each task with a key of its own, each tenant, and
 * the deployment.
 */

/**
 * The `lookup` of the deployment's row. A subject's or tenant's is the digest of its name, and that of any other owner
 * its `ref`.
 */
export const DEPLOYMENT = "deployment";

export interface OwnerRow {
  ref: string;
  lookup: string;
  wrapped_key: Buffer;
  sealed_name: Buffer;
  tenant_ref: string | null;
}

export const newRef = (): string => randomBytes(16).toString("hex");

export function newOwner(name: string | null, ref = newRef()): Owner {
  return { ref, name, key: { id: ref, secret: randomBytes(32) } };
}

export function rowOf(master: Buffer, { ref, name, key }: Owner, lookup: string): OwnerRow {
  return {
    ref,
    lookup,
    wrapped_key: encrypted(master, ref, key.secret),
    sealed_name: encrypted(key.secret, ref, Buffer.from(JSON.stringify(name))),
    tenant_ref: isTenantRef(ref) ? null : tenantOfRef(ref),
  };
}

export function ownerIn(master: Buffer, { ref, wrapped_key, sealed_name }: OwnerRow): Owner {
  const secret = decrypt(master, ref, wrapped_key);
  const name = secret && decrypt(secret, ref, sealed_name);
  if (!secret || !name) throw new SetupError(`The key ${ref} is damaged. Restore it from a backup.`);
  return { ref, name: JSON.parse(name.toString()), key: { id: ref, secret } };
}

/** A row whose `lookup` is taken is left out. */
export async function insertOwners(sql: Sql, rows: OwnerRow[]): Promise<void> {
  await sql.query(
    "insert into perdure_keys.subjects select * from unnest($1::text[], $2::text[], $3::bytea[], $4::bytea[], $5::text[]) on conflict do nothing",
    (["ref", "lookup", "wrapped_key", "sealed_name", "tenant_ref"] as const).map((column) =>
      rows.map((row) => row[column]),
    ),
  );
}

export function subjectLookup(master: Buffer, name: string, tenantRef: string | null): string {
  return lookupOf(master, "subject", name, ...(tenantRef === null ? [] : [tenantRef]));
}

export const tenantLookup = (master: Buffer, name: string): string => lookupOf(master, "tenant", name);

function lookupOf(master: Buffer, ...parts: string[]): string {
  return digestFor({ key: { id: "master", secret: master } }, JSON.stringify(parts));
}

export function encrypted(secret: Buffer, boundTo: string, plain: Buffer): Buffer {
  return encrypt(secret, randomBytes(IV_BYTES), boundTo, plain);
}
