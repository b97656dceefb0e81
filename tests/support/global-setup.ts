import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { freemem, tmpdir } from "node:os";
import { join } from "node:path";
import { DataFolder } from "../../src/infra/core/data-folder.ts";
import { startEmbeddedPostgres } from "../../src/infra/stores/postgres/embedded/server.ts";
import { sql } from "./sql.ts";

const SERVER = Symbol.for("perdure.tests.postgres");

/** One real Postgres server for the run, which the first project to need it starts. Each test gets a database in it. */
export default async function setup(project) {
  const isFirst = !globalThis[SERVER];
  globalThis[SERVER] ??= startServer();
  const { url, folder, stop } = await globalThis[SERVER];
  project.provide("postgresUrl", url);
  project.provide("runFolder", folder);
  return isFirst ? stop : undefined;
}

const IN_MEMORY = "/dev/shm";

/** The tests make and drop tens of thousands of tables and indexes, each a file, which costs far less in memory. */
function hasRoomInMemory() {
  if (!existsSync(IN_MEMORY) || freemem() < 8e9) return false;
  const { bavail, bsize } = statfsSync(IN_MEMORY);
  return bavail * bsize > 4e9;
}

async function startServer() {
  const isMeasuring = process.argv.includes("measure");
  const folder = mkdtempSync(join(!isMeasuring && hasRoomInMemory() ? IN_MEMORY : tmpdir(), "perdure-tests-"));
  // For this folder and the template, see data-folders.ts.
  mkdirSync(join(folder, "cache"));
  const start = () => startEmbeddedPostgres(new DataFolder(folder), process.env.PERDURE_POSTGRES_BIN);
  if (!isMeasuring) {
    // Tests of whole clusters run side by side. These settings need a restart.
    const first = await start();
    await sql(first.url, "alter system set max_connections = 300");
    // With this, a new connection need not map a segment of shared memory for statistics.
    await sql(first.url, "alter system set min_dynamic_shared_memory = '16MB'");
    // Nothing replicates, and this spares the log a copy of each new table and index.
    await sql(first.url, "alter system set wal_level = minimal");
    await sql(first.url, "alter system set max_wal_senders = 0");
    await first.stop();
    mkdirSync(join(folder, "template"));
    execFileSync("cp", ["-a", "postgres", "postgres-password", "template"], { cwd: folder });
  }
  const postgres = await start();
  // No test cuts the machine's power, so only measurements need to wait for the disk.
  if (!isMeasuring) {
    for (const setting of ["fsync", "full_page_writes", "jit", "autovacuum", "update_process_title"])
      await sql(postgres.url, `alter system set ${setting} = off`);
    // A password's hash took half the time of a connection, and the tests make thousands.
    writeFileSync(join(folder, "postgres/cluster/pg_hba.conf"), "host all all 127.0.0.1/32 trust\n");
    await sql(postgres.url, "select pg_reload_conf()");
  }
  if (!process.env.TEST_EVENTSTORE_URL)
    console.log("TEST_EVENTSTORE_URL is not set, so the EventStoreDB client is tested against a gRPC double.");
  const stop = async () => {
    await postgres.stop();
    rmSync(folder, { recursive: true });
  };
  return { url: postgres.url, folder, stop };
}
