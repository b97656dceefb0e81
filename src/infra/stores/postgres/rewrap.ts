import { decrypt } from "../../../domain/log/encryption.ts";
import { isTenantRef, tenantOfRef } from "../../../domain/log/tenant.ts";
import { SetupError } from "../../core/setup-error.ts";
import type { Database } from "./database.ts";
import { encrypted, subjectLookup, tenantLookup } from "./owner-rows.ts";

const PAGE_ROWS = 1000;

/** Wraps every key under another master key, in one transaction. The log does not change. Gives how many there were. */
export function rewrapKeys(database: Database, from: Buffer, to: Buffer): Promise<number> {
  return database.inTransaction("", async (client) => {
    const decrypted = (secret: Buffer, boundTo: string, bytes: Buffer) => {
      const plain = decrypt(secret, boundTo, bytes);
      if (!plain)
        throw new SetupError(`The key ${boundTo} is damaged, so nothing was changed. Restore it from a backup.`);
      return plain;
    };
    let count = 0;
    const rewrap = async (table: string, key: string, where: string, boundTo?: string) => {
      await client.query(
        `declare wrapped cursor for select ${key} as key, * from perdure_keys.${table} where ${where}`,
      );
      for (let more = true; more; ) {
        const { rows } = await client.query(`fetch ${PAGE_ROWS} from wrapped`);
        for (const row of rows) {
          const plain = decrypted(from, boundTo ?? row.key, row.wrapped_key);
          await client.query(`update perdure_keys.${table} set wrapped_key = $2 where ${key} = $1`, [
            row.key,
            encrypted(to, boundTo ?? row.key, plain),
          ]);
          const name = row.sealed_name && JSON.parse(decrypted(plain, row.key, row.sealed_name).toString());
          if (typeof name === "string")
            await client.query("update perdure_keys.subjects set lookup = $2 where ref = $1", [
              row.key,
              isTenantRef(row.key) ? tenantLookup(to, name) : subjectLookup(to, name, tenantOfRef(row.key)),
            ]);
        }
        count += rows.length;
        more = rows.length === PAGE_ROWS;
      }
      await client.query("close wrapped");
    };
    await rewrap("subjects", "ref", "true");
    await rewrap("items", "id", "subject_ref is null");
    await rewrap("signing", "number", "true", "signing");
    await client.query("update perdure_keys.master set proof = $1", [encrypted(to, "master", Buffer.alloc(0))]);
    return count;
  });
}
