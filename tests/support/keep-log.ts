import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { backUp } from "../../src/app/backup.ts";
import { DataFolder } from "../../src/infra/core/data-folder.ts";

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

/** The master key goes in a file beside it. */
export async function backUpLog({ DATABASE_URL, PERDURE_MASTER_KEY }, file) {
  await backUp({ DATABASE_URL, PERDURE_MASTER_KEY }, new DataFolder(dirname(file)), file);
  writeFileSync(`${file}.key`, PERDURE_MASTER_KEY);
}
