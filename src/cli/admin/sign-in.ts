import { ADMIN_TOKEN_FILE, type DataFolder } from "../../infra/core/data-folder.ts";

/** What makes a link sign in as the admin. Output that is not a terminal is kept in some log, and gets none. */
export async function signInFragment(folder: DataFolder): Promise<string> {
  return process.stdout.isTTY ? `#token=${await folder.read(ADMIN_TOKEN_FILE)}` : "";
}
