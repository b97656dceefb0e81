import { generateKeyPairSync } from "node:crypto";
import type { SigningKey } from "../../../domain/audit/seal.ts";
import { signingKeyId } from "../../../domain/audit/seal.ts";
import { decrypt } from "../../../domain/log/encryption.ts";
import type { Signer } from "../../../runtime/audit/ports.ts";
import type { Sql } from "../../../runtime/core/sql.ts";
import { encrypted } from "./owner-rows.ts";

/** Both halves are encrypted under the master key, so nobody who lacks that can add a key of their own. */
export function postgresSigner(sql: Sql, master: Buffer): Signer {
  const wrap = (key: SigningKey) => encrypted(master, "signing", Buffer.from(JSON.stringify(key)));

  async function stored(): Promise<(SigningKey & { number: number })[]> {
    const rows = await sql.query<{ number: number; wrapped_key: Buffer }>(
      "select * from perdure_keys.signing order by number",
    );
    return rows.flatMap(({ number, wrapped_key: wrapped }) => {
      const plain = decrypt(master, "signing", wrapped);
      return plain ? [{ ...JSON.parse(plain.toString()), number }] : [];
    });
  }

  async function add(number: number): Promise<void> {
    const { publicKey, privateKey } = generateKeyPairSync("ed25519", {
      publicKeyEncoding: { type: "spki", format: "pem" },
      privateKeyEncoding: { type: "pkcs8", format: "pem" },
    });
    await sql.query("insert into perdure_keys.signing values ($1, $2) on conflict do nothing", [
      number,
      wrap({ id: signingKeyId(publicKey), publicKey, privateKey }),
    ]);
  }

  async function current(): Promise<SigningKey & { number: number }> {
    const last = (await stored()).at(-1) ?? (await add(0).then(stored)).at(-1);
    if (!last?.privateKey) throw new Error("The signing key is damaged. Restore perdure_keys.signing from a backup.");
    return last;
  }

  return {
    current,
    all: async () => (await stored()).map(({ id, publicKey }) => ({ id, publicKey })),
    async rotate() {
      await add((await current()).number + 1);
      for (const { number, id, publicKey } of (await stored()).slice(0, -1).filter(({ privateKey }) => privateKey)) {
        await sql.query("update perdure_keys.signing set wrapped_key = $2 where number = $1", [
          number,
          wrap({ id, publicKey }),
        ]);
      }
      const { id, publicKey } = await current();
      return { id, publicKey };
    },
  };
}
