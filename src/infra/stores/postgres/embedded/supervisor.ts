/**
 * A process of its own that runs the embedded Postgres for as long as its parent lives. The channel to the parent
 * closes even on `kill -9`, so the database never outlives the server that started it.
 */
import type { ChildProcess } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CLUSTER } from "./cluster.ts";
import { finished, type Installation, launch } from "./launch.ts";

export interface ServerOptions extends Installation {
  port: number;
  staged?: string;
}

const RELAUNCH_MS = 200;
const options: ServerOptions = JSON.parse(process.argv[2] ?? "");
let postgres: ChildProcess | undefined;

// The parent decides when to stop: it needs the database while it drains.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
process.on("disconnect", () => postgres?.kill("SIGINT"));

while (process.connected) {
  postgres = launch(options, "postgres", (home) => [
    ...["-D", join(home, CLUSTER), "-p", String(options.port)],
    ...["-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories=", "-c", "log_min_error_statement=panic"],
  ]);
  const { output } = await finished(postgres);
  if (!process.connected) break;
  process.send?.(output, () => {});
  await sleep(RELAUNCH_MS);
}
if (options.staged) rmSync(options.staged, { recursive: true, force: true });
