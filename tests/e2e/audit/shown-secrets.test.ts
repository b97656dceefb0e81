import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { verifyBundle } from "../../../src/domain/audit/bundle.ts";
import { INLINE_MAX_BYTES } from "../../../src/domain/log/content.ts";
import { launch } from "../../support/app.ts";
import { gate } from "../../support/async.ts";
import { exported } from "../../support/audit.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { asks, chunk, scripted, scriptedEndpoint, sendChunks, toolResults } from "../../support/scripted-model.ts";

const KEY = "sk-live-4f9a2c7e1b8d";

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

test("evidence withholds a snapshot that only a pattern matches, and still verifies", async () => {
  const from = scratchFolder();
  writeFileSync(join(from, "ana@shop.example"), "Notes");
  const api = await launch({
    model: scripted(asks(["write_file", { path: "more", content: "More" }]), "Done."),
    agent: { tools: ["write_file"], workspace: { from } },
    audit: { redact: { patterns: ["emails"] } },
  });
  const { id } = await api.until(await api.start(), "COMPLETED");
  const lines = (await exported(api, { what: "bundle", task: id })).text.trim().split("\n");
  const { signingKeys } = await api.query("{ signingKeys { id publicKey } }");

  expect((await verifyBundle(lines, signingKeys)).withheld).toBeGreaterThan(0);
  expect(lines.map((line) => atob(JSON.parse(line).content ?? "")).join()).not.toContain("ana@shop.example");
});
