import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { backUp, migrateLog, restore, rotateMasterKey } from "../../../src/app.ts";
import { DataFolder } from "../../../src/infra/core/data-folder.ts";
import { launch } from "../../support/app.ts";
import { dumpOf, exported, verifyLog } from "../../support/audit.ts";
import { collector } from "../../support/collector.ts";
import { command } from "../../support/command.ts";
import { guardedMcp, listening, setCredential } from "../../support/credentials.ts";
import { scratchDatabase } from "../../support/databases.ts";
import { perdure, serve, writeConfig } from "../../support/process.ts";
import { eventStoreVariables, postgresStores, scratchFolder, scratchStores } from "../../support/scratch.ts";
import { asks, repliesIn, scripted, scriptedEndpoint, sendJson } from "../../support/scripted-model.ts";

const VALUE = "sk-live-51Hq7xTheCustomersOwn";

test("after a run that used a credential, its value is in no table, export, backup, log line or trace", async () => {
  const traces = await collector();
  const mcp = await guardedMcp({ accountOf: (token) => token === VALUE && "acme" });
  const shop = await listening(({ headers }, response) => sendJson(response, { refused: headers.authorization }, 403));
  const endpoint = await scriptedEndpoint((request, response, count) => {
    if (count === 1)
      return sendJson(response, { error: { message: `Slow down, ${VALUE}.` } }, 429, { "retry-after": "0" });
    return repliesIn(request) === 0 ? asks("echo", "stray", "shop", "crm__whoami") : "Done.";
  });
  const cwd = writeConfig(
    scratchFolder(),
    `const key = { credential: "key" }, headers = { Authorization: { ...key, scheme: "Bearer" } };
    const tool = (run) => ({ description: "A tool.", effect: "read", retries: 0, run });
    export default {
      models: { default: { ...${JSON.stringify(endpoint.model)}, apiKey: key } },
      mcpServers: { crm: { url: "${mcp.url}", headers } },
      tools: {
        echo: tool((_input, { credential }) => credential("key")),
        stray: tool(async (_input, { credential }) => {
          const value = await credential("key");
          await new Promise(() => setTimeout(() => { throw new Error("Lost " + value); }));
        }),
        shop: { description: "A shop.", http: { url: "${shop}", headers } },
      },
      agents: { agent: { instructions: "Call them.", tools: ["echo", "stray", "shop", "crm.*"] } },
      auth: { tokens: [{ token: "admin", actor: "admin", roles: ["admin"] }] },
    };`,
  );
  const stores = await scratchStores();
  const server = await serve(cwd, { ...stores, OTEL_EXPORTER_OTLP_ENDPOINT: traces.url, PERDURE_LOG_LEVEL: "debug" });
  const { api } = server;
  const client = { cwd, env: { PERDURE_TOKEN: "admin", PERDURE_TENANT: "acme" } };
  const id = await api.start({ tenant: "acme", subject: "ana" });
  await api.until(id, "CREDENTIAL");
  expect((await command(["show", id], client)).stdout).toContain('Set it with "perdure credentials set key"');
  expect((await command(["credentials", "set", "key", "a value"], client)).stderr).toContain("standard input");
  const setting = perdure(["credentials", "set", "key", "--subject", "ana"], client);
  setting.child.stdin.end(`${VALUE}\r\n`);
  expect(await setting.exited).toBe(0);
  await api.until(id, "COMPLETED");
  expect((await api.calls(id)).map(({ result, error }) => error ?? result)).toEqual([
    "[secret]",
    expect.stringContaining("Lost [secret]"),
    'HTTP 403: {"refused":"Bearer [secret]"}',
    "acme with [secret]",
  ]);
  const listed = await command(["credentials", "list", "--subject", "ana"], client);
  expect(listed.stdout).toMatch(/^NAME.*\nkey +subject /);

  const requests = [
    ...["events", "calls", "usage"].map((what) => ({ what })),
    ...["report", "bundle"].map((what) => ({ what, task: id })),
    { what: "tenant", tenant: "acme" },
    { what: "subject", tenant: "acme", subject: "ana" },
    { what: "period", since: "2020-01-01" },
  ];
  const exports = await Promise.all(requests.map((request) => exported(api, request, "admin")));
  expect(exports.map(({ status }) => status)).toEqual(requests.map(() => 200));
  const [backup, metrics] = [join(cwd, "all.gz"), await (await fetch(`${api.url}/metrics`)).text()];
  await backUp(stores, new DataFolder(join(cwd, ".perdure")), backup);
  server.child.kill();
  await server.exited;
  const places = {
    tables: await dumpOf(stores),
    exports: JSON.stringify(exports),
    backup: gunzipSync(readFileSync(backup)).toString(),
    log: server.stdout + server.stderr,
    traces: JSON.stringify(traces.spans),
    prompts: JSON.stringify(endpoint.requests),
    metrics,
  };
  expect(places).toMatchObject({
    tables: expect.stringContaining("Slow down, [secret]."),
    exports: expect.stringContaining("ToolsListed"),
    backup: expect.stringContaining("perdure_keys.credentials"),
    log: expect.stringContaining("Lost [secret]"),
    traces: expect.stringContaining("execute_tool crm__whoami"),
  });
  const forms = [VALUE, Buffer.from(VALUE).toString("hex"), Buffer.from(VALUE).toString("base64").slice(0, -4)];
  expect(Object.keys(places).filter((name) => forms.some((form) => places[name].includes(form)))).toEqual([]);
});

test("credentials outlast a new master key, a backup, and a move of the log to another database", async () => {
  const got = [];
  const run = async (_input, { credential }) => void got.push(await credential("own"), await credential("shared"));
  const parts = { model: scripted(asks("use"), "Done."), tools: { use: { run } } };
  const { DATABASE_URL } = await postgresStores();
  const api = await launch(parts, { DATABASE_URL });
  await setCredential(api, "own", "of ana", { tenant: "acme", subject: "ana" });
  await setCredential(api, "shared", "of the deployment");
  await api.app.stop();
  const { folder } = api;
  await rotateMasterKey({ DATABASE_URL }, folder);
  const [file, restored] = [join(scratchFolder(), "all.gz"), { DATABASE_URL: await scratchDatabase() }];
  await backUp({ DATABASE_URL }, folder, file);
  await restore(restored, folder, file, {});
  const eventStore = eventStoreVariables();
  const move = (environment, to) => migrateLog({ environment, folder, onProgress() {}, ...to });
  await move({ ...restored, ...eventStore, EVENTSTORE_URL: "" }, { eventStoreUrl: eventStore.EVENTSTORE_URL });
  const moved = { DATABASE_URL: await scratchDatabase() };
  await move({ ...restored, ...eventStore }, { databaseUrl: moved.DATABASE_URL });

  const later = await launch(parts, moved, { folder });
  await later.until(await later.start({ tenant: "acme", subject: "ana" }), "COMPLETED");
  expect(got).toEqual(["of ana", "of the deployment"]);
  expect(await verifyLog(later, { deep: true })).toMatchObject({ ok: true });
});
