import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { DataFolder } from "../../dist/infra/core/data-folder.js";
import { startEmbeddedPostgres } from "../../dist/infra/stores/postgres/embedded/server.js";

export async function sql(url, text) {
  const client = new pg.Client(url);
  await client.connect();
  return client
    .query(text)
    .then(({ rows }) => rows)
    .finally(() => client.end());
}

/** One server with `fsync` and `synchronous_commit` on. */
export async function startPostgres() {
  const folder = mkdtempSync(join(tmpdir(), "perdure-bench-"));
  const server = await startEmbeddedPostgres(new DataFolder(folder), process.env.PERDURE_POSTGRES_BIN);
  const [settings] = await sql(
    server.url,
    "select current_setting('server_version') as version, current_setting('fsync') as fsync, current_setting('synchronous_commit') as synchronous_commit",
  );
  return {
    settings,
    async database(name) {
      await sql(server.url, `create database ${name}`);
      return Object.assign(new URL(server.url), { pathname: name }).href;
    },
    stop: () => server.stop().then(() => rmSync(folder, { recursive: true })),
  };
}
