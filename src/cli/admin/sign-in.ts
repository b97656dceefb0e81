import { ADMIN_TOKEN_FILE, type DataFolder } from "../../infra/core/data-folder.ts";

/** Returns the URL fragment that signs in as the admin. It is empty without a terminal, since output may be logged. */
export async function signInFragment(folder: DataFolder): Promise<string> {
  return process.stdout.isTTY ? `#token=${await folder.read(ADMIN_TOKEN_FILE)}` : "";
}
