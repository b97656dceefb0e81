import { ADMIN_TOKEN_FILE, type DataFolder } from "../../infra/core/data-folder.ts";
import { MASTER_KEY_FILE } from "../../infra/core/master-key.ts";
import { PASSWORD_FILE } from "../../infra/stores/postgres/embedded/server.ts";

/**
 * Reads the secrets that the server has generated. An unreadable file is skipped, since tools cannot read it either.
 */
export async function generatedSecrets(folder: DataFolder): Promise<string[]> {
  const files = [MASTER_KEY_FILE, ADMIN_TOKEN_FILE, PASSWORD_FILE];
  const found = await Promise.all(files.map((name) => folder.read(name).catch(() => undefined)));
  return found.flatMap((secret) => secret || []);
}
