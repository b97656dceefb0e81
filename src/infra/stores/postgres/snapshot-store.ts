import { readFileSync } from "node:fs";
import { deserialize, serialize } from "node:v8";
import { decrypt } from "../../../domain/log/encryption.ts";
import { ownerRefOf } from "../../../domain/log/owner.ts";
import type { Sql } from "../../../runtime/core/sql.ts";
import type { Keyring } from "../../../runtime/log/keyring.ts";
import type { SnapshotStore } from "../../../runtime/task/snapshots.ts";
import { packageFile } from "../../core/package.ts";
import { encrypted } from "./owner-rows.ts";

/** A digest of the code that folds. */
const BUILD = readFileSync(packageFile("dist", ".built"), "utf8");

/** Each snapshot is encrypted under its owner's key, so it goes with an erasure and cannot be edited. */
export function postgresSnapshots(sql: Sql, keyring: Keyring): SnapshotStore {
  const secretOf = async (ref: string | null) => (await keyring.byRef(ref ?? keyring.deployment.ref))?.key.secret;
  const boundTo = (taskId: string) => `fold ${BUILD} ${process.versions.v8} ${taskId}`;
  return {
    async get(taskId) {
      const [row] = await sql.query<{ subject_ref: string | null; sealed: Buffer }>(
        "select * from perdure_ops.folds where task_id = $1",
        [taskId],
      );
      const secret = row && (await secretOf(row.subject_ref));
      const plain = row && secret && decrypt(secret, boundTo(taskId), row.sealed);
      return plain && deserialize(plain);
    },

    async put(snapshot) {
      const [id, ownerRef] = [snapshot.task.id, ownerRefOf(snapshot.task)];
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
