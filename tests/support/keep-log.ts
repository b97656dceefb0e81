import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { expect } from "vitest";
import { backUp } from "../../src/app/maintenance.ts";
import { DataFolder } from "../../src/infra/data-folder.ts";
import { MASTER_KEY_FILE } from "../../src/infra/master-key.ts";

/** For `npm run freeze`: backs a test's log up, with its keys. Logs that hold third-party data are left out. */
export async function keepLog(stores) {
  const into = process.env.TEST_KEEP_LOGS;
  if (
    !into ||
    stores.EVENTSTORE_URL ||
    !stores.PERDURE_MASTER_KEY ||
    /recorded|import|release/.test(expect.getState().testPath)
  )
    return;
  await backUpLog(stores, join(into, `${randomUUID()}.backup`)).catch(() => {});
}

export async function backUpLog({ DATABASE_URL, PERDURE_MASTER_KEY }, file) {
  const folder = new DataFolder(join(process.env.TEST_KEEP_LOGS, randomUUID()));
  await folder.write(MASTER_KEY_FILE, PERDURE_MASTER_KEY);
  await backUp({ DATABASE_URL }, folder, file, true);
}
