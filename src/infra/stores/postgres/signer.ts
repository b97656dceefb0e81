import { generateKeyPairSync } from "node:crypto";
import type { SigningKey } from "../../../domain/audit/seal.ts";
import { signingKeyId } from "../../../domain/audit/seal.ts";
import { decrypt } from "../../../domain/log/encryption.ts";
import type { Signer } from "../../../runtime/audit/ports.ts";
import type { Sql } from "../../../runtime/core/sql.ts";
import { encrypted } from "./owner-rows.ts";

type StoredKey = SigningKey & { requiresMacs?: boolean | undefined };

/** Both halves are encrypted under the master key, so nobody who lacks that can add a key of their own. */
export function postgresSigner(sql: Sql, master: Buffer): Signer {
  const wrap = (key: StoredKey) => encrypted(master, "signing", Buffer.from(JSON.stringify(key)));

  async function stored(): Promise<(StoredKey & { number: number })[]> {
    const rows = await sql.query<{ number: number; wrapped_key: Buffer }>(
      "select * from perdure_keys.signing order by number",
    );
    return rows.flatMap(({ number, wrapped_key: wrapped }) => {
      const plain = decrypt(master, "signing", wrapped);
      return plain ? [{ ...JSON.parse(plain.toString()), number }] : [];
    });
  }

  async function add(number: number, requiresMacs?: boolean): Promise<void> {
    const { publicKey, privateKey } = generateKeyPairSync("ed25519", {
      publicKeyEncoding: { type: "spki", format: "pem" },
      privateKeyEncoding: { type: "pkcs8", format: "pem" },
    });
    await sql.query("insert into perdure_keys.signing values ($1, $2) on conflict do nothing", [
      number,
      wrap({ id: signingKeyId(publicKey), publicKey, privateKey, requiresMacs }),
    ]);
  }

  const replace = (number: number, key: StoredKey, condition = "true") =>
    sql.query(`update perdure_keys.signing set wrapped_key = $2 where number = $1 and ${condition}`, [
      number,
      wrap(key),
    ]);

  async function current(): Promise<StoredKey & { number: number }> {
    const last = (await stored()).at(-1) ?? (await add(0).then(stored)).at(-1);
    if (!last?.privateKey) throw new Error("The signing key is damaged. Restore perdure_keys.signing from a backup.");
    return last;
  }

  return {
    current,
    all: async () => (await stored()).map(({ id, publicKey }) => ({ id, publicKey })),
    requiresMacs: async () => (await stored()).some(({ requiresMacs }) => requiresMacs),
    async requireMacs() {
      const { number, ...key } = await current();
      // A key that has been replaced meanwhile must not get its private half back.
      const isLast = "not exists (select from perdure_keys.signing where number > $1)";
      if (!key.requiresMacs) await replace(number, { ...key, requiresMacs: true }, isLast);
    },
    async rotate() {
      const last = await current();
      await add(last.number + 1, last.requiresMacs);
      for (const { number, privateKey, ...rest } of (await stored()).slice(0, -1))
        if (privateKey) await replace(number, rest);
      const { id, publicKey } = await current();
      return { id, publicKey };
    },
  };
}
