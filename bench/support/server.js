import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const ROOT = join(import.meta.dirname, "..", "..");

/** `perdure serve` with that config, on an embedded Postgres of its own unless `env` names another. */
export async function startServer(config, { env = {}, args = [], node = [] } = {}) {
  const cwd = mkdtempSync(join(tmpdir(), "perdure-bench-"));
  writeFileSync(join(cwd, "perdure.config.mjs"), config);
  const child = spawn(process.execPath, [...node, join(ROOT, "bin/perdure.js"), "serve", "--port", "0", ...args], {
    cwd,
    env: {
      PATH: process.env.PATH,
      PERDURE_POSTGRES_BIN: process.env.PERDURE_POSTGRES_BIN,
      PERDURE_LOG_LEVEL: "warn",
      ...env,
    },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  const url = await new Promise((resolve, reject) => {
    child.stdout.on("data", (text) => /listening on/.test(text) && resolve(/http:[^/]*\/\/[^/\s]+/.exec(text)[0]));
    exited.then(() => reject(new Error("The server did not start.")));
  });
  const token = readFileSync(join(cwd, ".perdure/admin-token"), "utf8").trim();

  async function query(text, variables = {}) {
    const headers = { "content-type": "application/json", authorization: `Bearer ${token}` };
    const response = await fetch(`${url}/graphql`, {
      method: "POST",
      headers,
      body: JSON.stringify({ query: text, variables }),
    });
    const { data, errors } = await response.json();
    if (errors) throw Object.assign(new Error(errors[0].message), errors[0].extensions);
    return Object.values(data)[0];
  }

  async function stop() {
    child.kill();
    await exited;
    rmSync(cwd, { recursive: true });
  }

  const caughtUp = async () => {
    while (!(await query("{ readModels { caughtUp } }")).every((model) => model.caughtUp))
      await new Promise((done) => setTimeout(done, 20));
  };
  return { url, token, cwd, child, query, caughtUp, stop };
}
