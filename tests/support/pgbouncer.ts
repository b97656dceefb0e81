import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { isRoot } from "../../src/infra/stores/postgres/embedded/launch.ts";
import { spawnProgram } from "./process.ts";
import { freePort } from "./proxy.ts";
import { scratchFolder } from "./scratch.ts";

/** A real PgBouncer in front of the server at that address, for all of its databases. `url` names the same database. */
export async function startPgBouncer(target, settings = {}) {
  const { hostname, port, username, password } = new URL(target);
  const all = {
    listen_addr: "127.0.0.1",
    listen_port: await freePort(),
    unix_socket_dir: "",
    auth_type: "any",
    pool_mode: "transaction",
    // Each transaction gets another connection, so whatever relies on a session fails at once.
    server_round_robin: 1,
    server_login_retry: 1,
    log_connections: 0,
    log_disconnections: 0,
    ...(isRoot() && { user: "nobody" }),
    ...settings,
  };
  const cwd = scratchFolder();
  const lines = [
    "[databases]",
    `* = host=${hostname} port=${port} user=${username} password=${decodeURIComponent(password)}`,
    "[pgbouncer]",
    ...Object.entries(all).map(([name, value]) => `${name} = ${value}`),
  ];
  writeFileSync(join(cwd, "pgbouncer.ini"), lines.join("\n"));
  let run = null;
  const start = () => {
    run = spawnProgram("pgbouncer", ["pgbouncer.ini"], { cwd, env: { PATH: `${process.env.PATH}:/usr/sbin` } });
    return run.printed(/process up/);
  };
  const kill = () => run.child.kill("SIGKILL") && run.exited;
  await start();
  return { url: Object.assign(new URL(target), { port: all.listen_port }).href, start, kill };
}

/** The same stores, with Postgres behind a PgBouncer. */
export async function behindPgBouncer(stores, settings = {}) {
  const pooler = await startPgBouncer(stores.DATABASE_URL, settings);
  return { pooler, stores: { ...stores, DATABASE_URL: pooler.url, DATABASE_DIRECT_URL: stores.DATABASE_URL } };
}

/** The stores as a suite of faults reaches them: "pgbouncer" or "direct", which `TEST_CONNECTION` overrides. */
export async function connectedBy(usual, stores) {
  const connection = process.env.TEST_CONNECTION ?? usual;
  if (!["pgbouncer", "direct"].includes(connection)) throw new Error("TEST_CONNECTION is pgbouncer or direct.");
  return connection === "direct" ? { pooler: undefined, stores } : behindPgBouncer(stores);
}
