import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "graphql-ws";
import WebSocket from "ws";

export const ROOT = join(import.meta.dirname, "..", "..");

/** `perdure serve` with that config, on an embedded Postgres of its own unless `env` names another. */
export async function startServer(config, { env = {}, args = [], node = [], root = ROOT } = {}) {
  const cwd = mkdtempSync(join(tmpdir(), "perdure-bench-"));
  writeFileSync(join(cwd, "perdure.config.mjs"), config);
  const server = { cwd, url: "", token: "", child: undefined, exited: undefined, unavailable: 0 };

  async function start(more = args) {
    const { PATH, PERDURE_POSTGRES_BIN, BENCH_TEXT } = process.env;
    server.child = spawn(process.execPath, [...node, join(root, "bin/perdure.js"), "serve", "--port", "0", ...more], {
      cwd,
      env: { BENCH_TEXT, PATH, PERDURE_POSTGRES_BIN, PERDURE_LOG_LEVEL: "warn", ...env },
      stdio: ["ignore", "pipe", "inherit"],
    });
    server.exited = once(server.child, "exit");
    server.url = await new Promise((resolve, reject) => {
      server.child.stdout.on("data", (text) => /listening on/.test(text) && resolve(/http:\/\/[^/\s]+/.exec(text)[0]));
      server.exited.then(() => reject(new Error("The server did not start.")));
    });
    const tokenFile = join(cwd, ".perdure/admin-token");
    server.token = existsSync(tokenFile) ? readFileSync(tokenFile, "utf8").trim() : "";
  }

  async function query(text, variables = {}) {
    const headers = { "content-type": "application/json", authorization: `Bearer ${server.token}` };
    const response = await fetch(`${server.url}/graphql`, {
      method: "POST",
      headers,
      body: JSON.stringify({ query: text, variables }),
    });
    const { data, errors } = await response.json();
    if (errors) throw Object.assign(new Error(errors[0].message), errors[0].extensions);
    return Object.values(data)[0];
  }

  /** Asks again while the read models are behind, and counts how often. */
  const queryWhenCaughtUp = (text, variables) =>
    query(text, variables).catch((error) => {
      if (error.code !== "UNAVAILABLE") throw error;
      server.unavailable++;
      return queryWhenCaughtUp(text, variables);
    });

  const end = () => server.child.kill() && server.exited;
  await start();
  return Object.assign(server, {
    query,
    queryWhenCaughtUp,
    connect: (options) =>
      createClient({
        url: () => `${server.url.replace("http", "ws")}/graphql`,
        webSocketImpl: WebSocket,
        connectionParams: { authorization: `Bearer ${server.token}` },
        ...options,
      }),
    /** A list hurries the read models of its group, which would otherwise wait for their next batch. */
    async caughtUp() {
      const lists = ["tasks", "events", "followUps"].map((list) => `${list}(first: 0) { pageInfo { hasNextPage } }`);
      await queryWhenCaughtUp(`{ ${lists.join(" ")} }`);
      while (!(await query("{ readModels { caughtUp } }")).every((model) => model.caughtUp)) await sleep(5);
    },
    restart: async (more) => Promise.resolve(end()).then(() => start(more)),
    async stop() {
      await end();
      rmSync(cwd, { recursive: true });
    },
  });
}
