import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { INLINE_MAX_BYTES } from "../../../src/domain/log/content.ts";
import { scrubOf } from "../../../src/domain/redaction/redaction.ts";
import { StreamRedaction } from "../../../src/domain/redaction/stream-redaction.ts";
import { resolveConfig } from "../../../src/infra/config-file/resolve.ts";
import { configWith, launch } from "../../support/app.ts";
import { gate } from "../../support/async.ts";
import { exported } from "../../support/audit.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { asks, chunk, scripted, scriptedEndpoint, sendChunks, toolResults } from "../../support/scripted-model.ts";

const KEY = "sk-live-4f9a2c7e1b8d";
const redactionOf = (redact, environment = {}) =>
  resolveConfig(configWith({ model: { script: ["Hi."], apiKey: KEY }, audit: { redact } }), "The config", environment)
    .deployment.audit.redaction;

test("however a text is split, its pieces add up to the redacted whole", () => {
  const redaction = redactionOf({
    patterns: ["cards", "phones", "emails"],
    secrets: ["open sesame/please"],
    custom: {
      badge: String.raw`\bEMP-\d+`,
      pin: String.raw`(?<=pin: )\w+`,
      dose: String.raw`\d+(?= mg)`,
      quoted: String.raw`(['~])Ana.*?\1`,
      pem: /^-+BEGIN[\s\S]*?END-+$/im,
    },
  });
  const parts = [
    ...[KEY, KEY.slice(0, 9), "open sesame/please", "open%20sesame%2Fplease", "4111 1111 1111 1111", "2024"],
    ...["+44 20 7946 0958", "(555) 123-4567", "ana@shop.example", "EMP-1234", "pin: 9z9z", "50 mg", "~Ana B~"],
    ...[`\n--begin\n${"line\n".repeat(80)}end--\n`, "plain words", "你好", "😀"],
  ];
  const part = fc.tuple(fc.constantFrom(...parts), fc.constantFrom(" ", ", ", "\n", ". "));
  const sizes = fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 1 });
  const addsUp = fc.property(fc.array(part), sizes, (chosen, lengths) => {
    const text = chosen.flat().join("");
    const stream = new StreamRedaction(redaction);
    let shown = "";
    for (let [at, turn] = [0, 0]; at < text.length; turn++) {
      const end = at + lengths[turn % lengths.length];
      shown += stream.add(text.slice(at, end));
      at = end;
    }
    expect(shown + stream.end()).toBe(scrubOf(redaction)(text));
  });
  fc.assert(addsUp, { seed: Number(process.env.TEST_SEED ?? 1), numRuns: Number(process.env.TEST_FUZZ_RUNS ?? 300) });

  const stream = new StreamRedaction(redaction);
  const pieces = ["Your badge is EM", "P-12", "34, and ", "that is all. "];
  expect(pieces.map((piece) => stream.add(piece))).toEqual(["Your badge is ", "", "[badge], and ", "that is all. "]);
});

test("the secrets in Perdure's own variables are redacted with no setting", () => {
  const { secrets } = redactionOf(undefined, {
    DATABASE_URL: "postgres://app:p%40ss%2Fword-1@db/app",
    EVENTSTORE_URL: "esdb://admin:cluster-pass-1@one:2113,two:2113",
    PGPASSWORD: "from-compose-1",
    OPENAI_CUSTOM_HEADERS: "X-Gateway-Key: gateway-key-1\nX-Team: team-number-1",
    OTEL_EXPORTER_OTLP_HEADERS: "x-team=team-number-1,authorization=Basic%20dXNl+jpwYXNz",
  });
  expect(secrets("p@ss/word-1 cluster-pass-1 from-compose-1 gateway-key-1 dXNl+jpwYXNz team-number-1")).toBe(
    "[secret] [secret] [secret] [secret] [secret] team-number-1",
  );
});

test("token deltas are redacted, also for someone who begins to follow in the middle of a secret", async () => {
  const [asked, following] = [gate(), gate()];
  const letters = (text, field = "content") => [...text].map((letter) => chunk({ [field]: letter }));
  const endpoint = await scriptedEndpoint(async (_request, response) => {
    sendChunks(response, [...letters(`I see ${KEY}.`, "reasoning_content"), chunk({ content: KEY.slice(0, 5) })]);
    asked.open();
    await following.opened;
    sendChunks(response, [...letters(`${KEY.slice(5)} <think>${KEY}</think> Mail ana@shop.example or ask`), "[DONE]"]);
    response.end();
  });
  const api = await launch({ model: { ...endpoint.model, apiKey: KEY }, audit: { redact: { patterns: ["emails"] } } });
  const id = await api.start();
  await asked.opened;
  const watched = gate();
  api.app.core.bus.on("watching", watched.open);
  const { seen } = api.as("viewer").subscribe("subscription ($id: ID!) { tokenDeltas(taskId: $id) { text } }", { id });
  await watched.opened;
  following.open();

  await api.until(id, "COMPLETED");
  await expect
    .poll(() => seen.map(({ text }) => text).join(""))
    .toBe("[secret] <think>[secret]</think> Mail [email] or ask");
  expect(JSON.stringify(await api.events(id))).not.toContain(KEY);
});

test("a workspace is redacted wherever it is shown, and restored exactly", async () => {
  const from = scratchFolder();
  writeFileSync(join(from, ".env"), `KEY=${KEY}\nOWNER=ana@shop.example\n`);
  writeFileSync(join(from, "binary"), Buffer.concat([Buffer.from([255]), Buffer.from(KEY)]));
  writeFileSync(join(from, "large"), `${" ".repeat(INLINE_MAX_BYTES - 2)}${KEY}`);
  writeFileSync(join(from, "plain"), "Nothing here.");
  const shell = (command) => asks(["shell", { command }]);
  const model = scripted(
    shell(". ./.env; export KEY; ln -s $KEY link; touch $KEY.txt"),
    asks(["wait_for_signal", { name: "go" }]),
    shell("{ cat .env; echo $KEY; readlink link; ls sk-*; } | tr a-z@ A-Z_"),
    "Done.",
  );
  const parts = {
    model: { complete: model.complete, apiKey: KEY },
    tools: { shell: { builtin: true, approval: false } },
    agent: { tools: ["shell", "wait_for_signal"], workspace: { from } },
    audit: { redact: { patterns: ["emails"] } },
  };
  const first = await launch(parts);
  const id = await first.start();
  await first.until(id, "SIGNAL");
  await first.app.stop();
  rmSync(join(from, ".env"));
  const api = await launch(parts, first.stores);
  await api.signal(id, "go");
  await api.until(id, "COMPLETED");
  const upper = KEY.toUpperCase();
  expect(toolResults(model.requests.at(-1)).at(-1)).toContain(
    `KEY=${upper}\nOWNER=ANA_SHOP.EXAMPLE\n${upper}\n${upper}\n${upper}.TXT`,
  );

  const { workspace } = await api
    .as("viewer")
    .fields(id, "workspace { environment files { nodes { path linkTarget text base64 redacted } } }");
  expect(workspace.environment.variables.KEY).toBe("[secret]");
  expect(workspace.files.nodes).toMatchObject([
    { path: ".env", text: "KEY=[secret]\nOWNER=[email]\n", redacted: true },
    { path: "[secret].txt" },
    { path: "binary", base64: Buffer.from("\xff[secret]", "latin1").toString("base64"), redacted: true },
    { path: "large", redacted: true },
    { path: "link", linkTarget: "[secret]" },
    { path: "plain", text: "Nothing here.", redacted: false },
  ]);

  const linesOf = async (request) => (await exported(api, request)).text.trim().split("\n").map(JSON.parse);
  const decoded = (records) =>
    records.map(({ content }) => (typeof content === "string" ? atob(content) : JSON.stringify(content))).join();
  const { events } = await api.query("{ events(first: 1000) { nodes { content } } }");
  const log = decoded(await linesOf({ what: "events" }));
  expect(log).toContain("KEY=[secret]");
  const bundle = decoded(await linesOf({ what: "bundle", task: id }));
  const report = (await exported(api, { what: "report", task: id })).text;
  for (const shown of [log, decoded(events.nodes), bundle, report]) expect(shown).not.toContain(KEY.slice(2));
});
