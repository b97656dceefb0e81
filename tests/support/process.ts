import { spawn } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inject, onTestFinished } from "vitest";
import { apiClient } from "./api-client.ts";
import { gate } from "./async.ts";
import { withCompileCache } from "./data-folders.ts";

export const ROOT = join(import.meta.dirname, "..", "..");
export const BIN = join(ROOT, "bin", "perdure.js");

/** Nothing of the person who runs the tests leaks in: no database, model or token of theirs is ever used. */
export const BARE_ENVIRONMENT = Object.fromEntries(
  ["PATH", "TMPDIR", "PERDURE_POSTGRES_BIN"].flatMap((name) => (process.env[name] ? [[name, process.env[name]]] : [])),
);

const STREAMS = ["stdout", "stderr"];

export function spawnProgram(command, args, { cwd, env = {}, ...more }) {
  const child = spawn(command, args, { cwd, env: { ...BARE_ENVIRONMENT, ...env }, ...more });
  const run = { child, stdout: "", stderr: "", exited: undefined, printed: undefined };
  for (const stream of STREAMS) {
    child[stream].on("data", (text) => {
      run[stream] += text;
    });
  }
  run.exited = new Promise((resolve) => child.on("close", (code, signal) => resolve(code ?? signal)));
  /** Waits for a match in either output, and gives it. */
  run.printed = async (pattern) => {
    const found = () => pattern.exec(run.stdout + run.stderr);
    const { open, opened } = gate();
    const look = () => found() && open();
    const timer = setTimeout(open, 40_000);
    for (const stream of STREAMS) child[stream].on("data", look);
    if (!found()) await Promise.race([opened, run.exited]);
    clearTimeout(timer);
    for (const stream of STREAMS) child[stream].off("data", look);
    if (!found()) throw new Error(`No ${pattern} in:\n${run.stdout}${run.stderr}`);
    return found();
  };
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await run.exited;
  });
  return run;
}

/** For a server that lives for seconds, in which optimising its code and collecting a small heap would not pay. */
export const SHORT_LIFE = ["--max-opt=1", "--min-semi-space-size=16", "--initial-old-space-size=200"];

/** The real command, as a process of its own. */
export function perdure(args, options) {
  const flags = ["serve", "demo"].includes(args[0]) && !inject("measures") ? SHORT_LIFE : [];
  return spawnProgram(process.execPath, [...flags, BIN, ...args], options);
}

export async function perdureExits(args, options) {
  const run = perdure(args, options);
  const code = await run.exited;
  return { code, stdout: run.stdout, stderr: run.stderr };
}

/** `perdure serve` in that folder, once it is up, with an admin's client of it. */
export async function serve(cwd, env = {}, args = []) {
  // With the embedded database, the server is left to make its own data folder.
  if (env.DATABASE_URL) withCompileCache(cwd);
  const run = perdure(["serve", "--port", "0", ...args], { cwd, env });
  const [, url] = await run.printed(/listening on (http:\S+)\/graphql/);
  return Object.assign(run, { api: apiClient(url, "admin") });
}

/** From where a server, whose output is no terminal, says that its admin token is. */
export async function signInLink(run) {
  const [, url] = await run.printed(/listening on (http:\S+)\/graphql/);
  const token = readFileSync((await run.printed(/ in (\S+admin-token)/))[1], "utf8").trim();
  return { token, link: `${url}/#token=${token}` };
}

export function writeConfig(folder, text, ending = "mjs") {
  writeFileSync(join(folder, `perdure.config.${ending}`), text);
  return folder;
}
