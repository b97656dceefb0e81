import { readFileSync } from "node:fs";
import { deserialize, serialize } from "node:v8";
import { decrypt } from "../../../domain/log/encryption.ts";
import type { Sql } from "../../../runtime/core/sql.ts";
import type { Keyring } from "../../../runtime/log/keyring.ts";
import type { SnapshotStore } from "../../../runtime/log/snapshot-store.ts";
import { packageFile } from "../../core/package.ts";
import { encrypted } from "./owner-rows.ts";

/** A digest of the code that folds. */
const BUILD = readFileSync(packageFile("dist", ".built"), "utf8");

/**
 * Each snapshot is encrypted under its owner's key, so it goes with an erasure and cannot be edited. The column `task_id`
 * has a task's id, or the name of another stream, which no id can be.
 */
export function postgresSnapshots(sql: Sql, keyring: Keyring): SnapshotStore {
  const secretOf = async (ref: string | null) => (await keyring.byRef(ref ?? keyring.deployment.ref))?.key.secret;
  const boundTo = (id: string) => `fold ${BUILD} ${process.versions.v8} ${id}`;
  return {
    async get(id) {
      const [row] = await sql.query<{ subject_ref: string | null; sealed: Buffer }>(
        "select * from perdure_ops.folds where task_id = $1",
        [id],
      );
      const secret = row && (await secretOf(row.subject_ref));
      const plain = row && secret && decrypt(secret, boundTo(id), row.sealed);
      return plain && deserialize(plain);
    },

    async put(id, ownerRef, snapshot) {
      const plain = serialize(snapshot);
      const secret = await secretOf(ownerRef);
      if (!secret) return;
      await sql.query(
        "insert into perdure_ops.folds values ($1, $2, $3) on conflict (task_id) do update set sealed = excluded.sealed",
        [id, ownerRef, encrypted(secret, boundTo(id), plain)],
      );
    },
  };
}
