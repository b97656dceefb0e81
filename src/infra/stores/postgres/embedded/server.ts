import { fork } from "node:child_process";
import { once } from "node:events";
import { readFile, rm } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import pg from "pg";
import { SYSTEM_CLOCK } from "../../../../runtime/core/clock.ts";
import { pause } from "../../../../runtime/core/notifier.ts";
import type { DataFolder } from "../../../core/data-folder.ts";
import { packageFile } from "../../../core/package.ts";
import { errorCode, SetupError } from "../../../core/setup-error.ts";
import { findBinaries } from "./binaries.ts";
import { CLUSTER, clusterMajor, ensureCluster, USER } from "./cluster.ts";
import { lockFolder } from "./folder-lock.ts";
import { isRoot } from "./launch.ts";
import type { ServerOptions } from "./supervisor.ts";

interface EmbeddedPostgres {
  url: string;
  stop(): Promise<void>;
}

export const PASSWORD_FILE = "postgres-password";
const WRONG_PASSWORD = "28P01";
/** Recovery after a crash can take this long. */
const START_TIMEOUT_MS = 120_000;
/** What Postgres says while the last server on its folder is still shutting down. */
const PREDECESSOR_STILL_THERE = /lock file|shared memory block/;

/** Runs a real Postgres server in the data folder, on a free loopback port, behind a password of its own. */
export async function startEmbeddedPostgres(folder: DataFolder, installedBin?: string): Promise<EmbeddedPostgres> {
  if (isRoot() && process.platform !== "linux") {
    throw new SetupError("Postgres does not run as root. Start Perdure as another user, or set DATABASE_URL.");
  }
  await folder.create();
  const unlock = await lockFolder(folder);
  let staged: string | undefined;
  try {
    const home = folder.file("postgres");
    const existing = await clusterMajor(home);
    const password = await (existing ? folder.read(PASSWORD_FILE) : folder.secret(PASSWORD_FILE, "base64url"));
    if (!password) throw lostPassword(folder, "is missing or empty");
    const { major, ...binaries } = await findBinaries(installedBin, existing);
    staged = binaries.staged;
    const urlAt = (port: number) => urlOf(password, port);
    await ensureCluster({ ...binaries, home }, major, password);
    await clearPredecessor(join(home, CLUSTER, "postmaster.pid"), urlAt);
    const port = await freePort();
    const stop = await supervise({ ...binaries, home, port }, urlAt(port), folder);
    return { url: urlAt(port), stop: () => stop().finally(unlock) };
  } catch (error) {
    unlock();
    if (staged) await rm(staged, { recursive: true, force: true });
    throw error;
  }
}

const lostPassword = (folder: DataFolder, problem: string) =>
  new SetupError(
    `The embedded database cannot be opened: ${folder.file(PASSWORD_FILE)} ${problem}. Put back the file that it was made with, or see "Lost files" in docs/guides/back-up-and-restore.md.`,
  );

const urlOf = (password: string, port: number) =>
  `postgres://${USER}:${encodeURIComponent(password)}@127.0.0.1:${port}/postgres?sslmode=disable`;

/** The address of the folder's database, if a server is running it now. */
export async function runningEmbeddedUrl(folder: DataFolder): Promise<string | undefined> {
  const port = Number((await folder.read(join("postgres", CLUSTER, "postmaster.pid")))?.split("\n")[3]);
  const url = port ? urlOf((await folder.read(PASSWORD_FILE)) ?? "", port) : undefined;
  return url && (await accepts(url)) ? url : undefined;
}

async function supervise(options: ServerOptions, url: string, folder: DataFolder): Promise<() => Promise<void>> {
  const supervisor = fork(packageFile("dist/infra/stores/postgres/embedded/supervisor.js"), [JSON.stringify(options)], {
    detached: true,
    execArgv: [],
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  const exited = once(supervisor, "exit");
  const stop = async () => {
    if (supervisor.connected) supervisor.disconnect();
    await exited;
  };
  let complaint = "";
  supervisor.on("message", (output) => {
    complaint = String(output);
  });

  const deadline = performance.now() + START_TIMEOUT_MS;
  for (let refusal = await refusalAt(url); refusal; refusal = await refusalAt(url)) {
    if (errorCode(refusal) === WRONG_PASSWORD) {
      await stop();
      throw lostPassword(folder, "does not hold its password");
    }
    const hopeless = !supervisor.connected || (complaint !== "" && !PREDECESSOR_STILL_THERE.test(complaint));
    if (hopeless || performance.now() > deadline) {
      await stop();
      throw new SetupError(`The embedded Postgres in ${options.home} did not start. ${complaint}`);
    }
    await pause(SYSTEM_CLOCK, 25);
  }
  return stop;
}

/** We hold the folder's lock, so whatever the pid file names was left by a server that is gone. */
async function clearPredecessor(pidFile: string, urlAt: (port: number) => string): Promise<void> {
  const [pid, , , port] = (await readFile(pidFile, "utf8").catch(() => "")).split("\n").map(Number);
  if (!pid || pid < 0) return;
  if (port && (await accepts(urlAt(port)))) {
    // It knows this folder's password, so it is this folder's server, and its supervisor was killed.
    try {
      process.kill(pid, "SIGINT");
    } catch {
      // It has just stopped by itself.
    }
  } else if (process.platform === "linux") {
    // Postgres takes any process with that pid for itself, also a zombie or a stranger after a reboot.
    const stat = await readFile(`/proc/${pid}/stat`, "utf8").catch(() => undefined);
    if (stat !== undefined && !/\(postgres\) [^Z]/.test(stat)) await rm(pidFile, { force: true });
  }
}

const accepts = async (url: string) => (await refusalAt(url)) === undefined;

async function refusalAt(url: string): Promise<unknown> {
  const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 2000 }).on("error", () => {});
  try {
    await client.connect();
    await client.end();
    return undefined;
  } catch (error) {
    return error;
  }
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}
