import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { deserialize, serialize } from "node:v8";
import { ownerRefOf } from "../../domain/log/owner.ts";
import { IV_BYTES, seal, unseal } from "../../domain/log/sealing.ts";
import type { Keyring } from "../../runtime/log/keyring.ts";
import type { Sql } from "../../runtime/sql.ts";
import type { FoldStore } from "../../runtime/task/saved-folds.ts";
import { packageFile } from "../package.ts";

/** A digest of the code that folds. */
const BUILD = readFileSync(packageFile("dist", ".built"), "utf8");

/** Each is sealed under its owner's key. So it goes with an erasure, and cannot be edited. */
export function postgresFolds(sql: Sql, keyring: Keyring): FoldStore {
  const secretOf = async (ref: string | null) => (await keyring.byRef(ref ?? keyring.deployment.ref))?.key.secret;
  const boundTo = (taskId: string) => `fold ${BUILD} ${process.versions.v8} ${taskId}`;
  return {
    async get(taskId) {
      const [row] = await sql.query<{ subject_ref: string | null; sealed: Buffer }>(
        "select * from perdure_ops.folds where task_id = $1",
        [taskId],
      );
      const secret = row && (await secretOf(row.subject_ref));
      const plain = row && secret && unseal(secret, boundTo(taskId), row.sealed);
      return plain && deserialize(plain);
    },

    async put(saved) {
      const [id, ownerRef] = [saved.task.id, ownerRefOf(saved.task)];
      const plain = serialize(saved);
      const secret = await secretOf(ownerRef);
      if (!secret) return;
      await sql.query(
        "insert into perdure_ops.folds values ($1, $2, $3) on conflict (task_id) do update set sealed = excluded.sealed",
        [id, ownerRef, seal(secret, randomBytes(IV_BYTES), boundTo(id), plain)],
      );
    },
  };
}
