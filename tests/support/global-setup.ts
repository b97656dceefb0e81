import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
// The built files, because the embedded server's supervisor is a process of its own.
import { DataFolder } from "../../dist/infra/data-folder.js";
import { startEmbeddedPostgres } from "../../dist/infra/postgres/embedded/server.js";
import { GrpcDouble } from "./grpc-double.ts";

/** One real Postgres server and one event server for the run. Each test gets a database and a namespace in them. */
export default async function setup({ provide }) {
  const folder = mkdtempSync(join(tmpdir(), "perdure-tests-"));
  const postgres = await startEmbeddedPostgres(new DataFolder(folder), process.env.PERDURE_POSTGRES_BIN);
  provide("postgresUrl", postgres.url);
  const double = process.env.TEST_EVENTSTORE_URL ? undefined : await new GrpcDouble().start();
  provide("eventStoreUrl", double?.url ?? process.env.TEST_EVENTSTORE_URL);
  if (double)
    console.log("TEST_EVENTSTORE_URL is not set, so the EventStoreDB client is tested against a gRPC double.");
  return async () => {
    double?.stop();
    await postgres.stop();
    rmSync(folder, { recursive: true });
  };
}
