import { decrypt } from "../../domain/log/encryption.ts";
import type { DataFolder } from "./data-folder.ts";
import { SetupError } from "./setup-error.ts";

const KEY_BYTES = 32;
export const MASTER_KEY_FILE = "master-key";

export interface MasterKey {
  secret: Buffer;
  /** Where it came from, for error messages. */
  source: string;
}

/** A key is made only for a database that has none, since a new one opens nothing that was stored before. */
export async function loadMasterKey(
  fromEnvironment: string | undefined,
  folder: DataFolder,
  databaseHasKey: boolean,
): Promise<MasterKey> {
  if (fromEnvironment) return readMasterKey(fromEnvironment, "PERDURE_MASTER_KEY");
  const source = folder.file(MASTER_KEY_FILE);
  const text = databaseHasKey ? await folder.read(MASTER_KEY_FILE) : await folder.secret(MASTER_KEY_FILE, "base64");
  if (text === undefined || (text === "" && databaseHasKey)) {
    throw new SetupError(
      `This database was set up with a master key, and ${source} is missing or empty. Put that file back, or set PERDURE_MASTER_KEY to the key.`,
    );
  }
  return readMasterKey(text, source);
}

/** Checks a master key against the `proof` that a database stores instead of the key. */
export function provesMasterKey(proof: Buffer, secret: Buffer): boolean {
  return decrypt(secret, "master", proof) !== undefined;
}

export function readMasterKey(given: string, source: string): MasterKey {
  const text = given.trim();
  const secret = Buffer.from(text, "base64");
  if (secret.length !== KEY_BYTES || !/^[\w+/-]+=*$/.test(text)) {
    throw new SetupError(
      `${source} does not hold a master key, which is ${KEY_BYTES} bytes in base64. Stored data needs the key that it was stored under. A new key is made with: openssl rand -base64 32`,
    );
  }
  return { secret, source };
}
