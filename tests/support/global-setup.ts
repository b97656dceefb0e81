import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
// The built files, because the embedded server's supervisor is a process of its own.
import { DataFolder } from "../../dist/infra/data-folder.js";
import { startEmbeddedPostgres } from "../../dist/infra/postgres/embedded/server.js";

/** One real Postgres server for the whole run. Each test makes a database of its own in it. */
export default async function setup({ provide }) {
  const folder = mkdtempSync(join(tmpdir(), "perdure-tests-"));
  const postgres = await startEmbeddedPostgres(new DataFolder(folder), process.env.PERDURE_POSTGRES_BIN);
  provide("postgresUrl", postgres.url);
  return async () => {
    await postgres.stop();
    rmSync(folder, { recursive: true });
  };
}
