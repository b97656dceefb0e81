import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { setUpDemo } from "../../../examples/local.ts";
import { seenIn, sendTurn } from "../../../examples/script.ts";
import { DataFolder } from "../../../src/infra/core/data-folder.ts";
import { startEmbeddedPostgres } from "../../../src/infra/stores/postgres/embedded/server.ts";
import { dumpOf } from "../../support/audit.ts";
import { command, serveHere } from "../../support/command.ts";
import { withEmptyDatabase } from "../../support/data-folders.ts";
import { ROOT } from "../../support/process.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { asks, repliesIn, scriptedEndpoint } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";

const MARK = "zebrafish";
/** It goes into daily-brief's one audit field, and shows that the search of the files can find a word. */
const DECLARED = "goldfinch";
/** Words of the examples' own results, files and answers. */
const OWN_WORDS = ["middle two", "median", "restore drill", "bestPrice", "been seen to", "refunds/1182"];

const DEMOS = ["assistant", "daily-brief", "fix-tests", "negotiate", "research-team"];
const OTHERS = {
  "prompt-change": { agent: "support", goal: "Refund order 1.", config: "perdure.config.mjs" },
  starter: { agent: "support", goal: "Refund order 1182.", config: "perdure.config.yaml" },
};

function marked({ type, properties = {}, items, enum: choices }, name = "") {
  if (choices) return choices.includes("fact") ? "fact" : choices[0];
  if (type === "array") return [marked(items ?? {})];
  if (type === "object")
    return Object.fromEntries(Object.entries(properties).map(([key, it]) => [key, marked(it, key)]));
  return { number: 1, integer: 1, boolean: false }[type] ?? (name === "title" && !items ? DECLARED : `${MARK}${name}`);
}

/** A scripted model. It follows the example's script, or for the goal "Try" calls every tool with marked arguments. */
const modelFor = (example) =>
  scriptedEndpoint((request, response) => {
    if (!request.messages[1].content.startsWith("Try")) {
      const turn = example.script(seenIn(request));
      return sendTurn({ ...turn, text: turn.text ?? MARK }, response);
    }
    const calls = (request.tools ?? []).map(({ function: { name, parameters } }) => {
      const required = Object.entries(parameters.properties ?? {}).filter(([key]) =>
        parameters.required?.includes(key),
      );
      return [name, marked({ type: "object", properties: Object.fromEntries(required) })];
    });
    return repliesIn(request) === 0 ? asks(...calls, [MARK, { [MARK]: MARK }]) : MARK;
  });

/** Approves what asks for it, until the task has ended or waits for something else. */
async function settled(api, id) {
  const isSettled = async () => {
    const { status, waitingFor } = await api.task(id);
    for (const call of await api.calls(id))
      if (call.status === "AWAITING_APPROVAL") await api.approve(call.id, { comment: MARK });
    return !["QUEUED", "RUNNING"].includes(status) && !waitingFor.some((it) => ["APPROVAL", "CHILDREN"].includes(it));
  };
  await expect.poll(isSettled, { timeout: 60_000, interval: 100 }).toBe(true);
  return api.task(id);
}

async function runExample(name, cwd, stores) {
  const example = OTHERS[name] ?? (await import(`../../../examples/${name}/demo.ts`)).default;
  const setup = await setUpDemo(example, join(cwd, ".perdure"), () => {});
  onTestFinished(setup.stop);
  const { model } = await modelFor(example);
  const env = { ...setup.environment, ...stores, OPENAI_BASE_URL: model.baseUrl, OPENAI_MODEL: "scripted" };
  const server = await serveHere(cwd, env, { config: join(ROOT, "examples", name, example.config) });
  const api = server.api.as(readFileSync(join(cwd, ".perdure/admin-token"), "utf8").trim());
  const runFor = async (subject) => {
    const start = (goal, more) =>
      api.start({ agent: example.agent, goal, subject, context: { [MARK]: MARK }, ...more });
    expect((await settled(api, await start(`${MARK}. ${example.goal}`))).status, name).toBe("COMPLETED");
    const tried = await start(`Try ${MARK}, on order 1.`, { idempotencyKey: `${MARK} ${name}` });
    await api.send(tried, MARK, MARK).catch((error) => expect(error.code).toBe("CONFLICT"));
    await settled(api, tried);
    await api.cancel(tried, MARK).catch((error) => expect(error.code).toBe("CONFLICT"));
  };
  await Promise.all([undefined, `${MARK}@mail.example`].map(runFor));
  expect((await api.query(`{ events(filter: { text: "${MARK}" }) { totalCount } }`)).events.totalCount).toBeGreaterThan(
    3,
  );
  await server.stop();
}

const holds = (bytes, word) => [word, Buffer.from(word).toString("hex")].some((form) => bytes.includes(form));

test("after every example has run, with and without a subject, no marked word is in a file of the database or a backup", {
  timeout: 300_000,
}, async () => {
  const cwd = withEmptyDatabase(scratchFolder());
  const folder = new DataFolder(join(cwd, ".perdure"));
  const postgres = await startEmbeddedPostgres(folder, process.env.PERDURE_POSTGRES_BIN);
  onTestFinished(postgres.stop);
  const env = { DATABASE_URL: postgres.url };
  for (const name of [...DEMOS, ...Object.keys(OTHERS)]) await runExample(name, cwd, env);
  await sql(postgres.url, "analyze; checkpoint");
  expect(await command(["backup", "all.gz"], { cwd, env })).toMatchObject({ code: 0 });

  const words = [MARK, ...OWN_WORDS];
  const opened = await dumpOf({ ...env, PERDURE_MASTER_KEY: await folder.read("master-key") });
  expect(words.filter((word) => !opened.includes(word))).toEqual([]);
  await postgres.stop();
  const found = { backup: new Set(), database: new Set() };
  const search = (place, bytes) => {
    for (const word of [DECLARED, ...words]) if (holds(bytes, word)) found[place].add(word);
  };
  search("backup", gunzipSync(readFileSync(join(cwd, "all.gz"))));
  for (const entry of readdirSync(folder.file("postgres"), { recursive: true, withFileTypes: true }))
    if (entry.isFile()) search("database", readFileSync(join(entry.parentPath, entry.name)));
  expect(found).toEqual({ backup: new Set([DECLARED]), database: new Set([DECLARED]) });
});
