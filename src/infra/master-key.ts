import type { DataFolder } from "./data-folder.ts";
import { SetupError } from "./setup-error.ts";

const KEY_BYTES = 32;
export const MASTER_KEY_FILE = "master-key";

export interface MasterKey {
  secret: Buffer;
  /** Where it came from, for error messages. */
  source: string;
}

export async function loadMasterKey(fromEnvironment: string | undefined, folder: DataFolder): Promise<MasterKey> {
  const source = fromEnvironment ? "PERDURE_MASTER_KEY" : folder.file(MASTER_KEY_FILE);
  return readMasterKey(fromEnvironment || (await folder.secret(MASTER_KEY_FILE, "base64")), source);
}

export function readMasterKey(given: string, source: string): MasterKey {
  const text = given.trim();
  const secret = Buffer.from(text, "base64");
  if (secret.length !== KEY_BYTES || !/^[\w+/-]+=*$/.test(text)) {
    throw new SetupError(`${source} must hold ${KEY_BYTES} bytes in base64. Make a key with: openssl rand -base64 32`);
  }
  return { secret, source };
}
