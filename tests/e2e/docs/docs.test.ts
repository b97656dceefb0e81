import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse, validate } from "graphql";
import { expect, test } from "vitest";
import { parse as parseYaml } from "yaml";
import { apiSchema } from "../../../src/api/schema.ts";
import { allEvents } from "../../../src/domain/log/catalog.ts";
import { resolveConfig } from "../../../src/infra/config/resolve.ts";
import { configWith } from "../../support/app.ts";
import { perdure, perdureExits, ROOT, serve, writeConfig } from "../../support/process.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";
import { asks, repliesIn, scripted, scriptedEndpoint, toolResults } from "../../support/scripted-model.ts";
import { surface } from "../../support/surface.ts";

const read = (file) => readFileSync(join(ROOT, file), "utf8");
const sample = (file, language) => read(file).split(`\`\`\`${language}\n`)[1].split("```")[0];
const missingFrom = (file, names) => names.filter((name) => !new RegExp(`(\`|## )${name}\\b`).test(read(file)));

test("the manual names every setting, command, flag and event type", () => {
  const { settings, commands } = surface();
  const last = (name) => name.split(/\.| (?=--)/).at(-1);
  expect(
    missingFrom(
      "docs/config.md",
      settings.map((name) => last(name.split("=")[0])),
    ),
  ).toEqual([]);
  expect(missingFrom("docs/cli.md", commands.map(last))).toEqual([]);
  expect(missingFrom("docs/events.md", Object.keys(allEvents))).toEqual([]);
});

test("the sample triggers are valid", () => {
  const config = configWith({ model: scripted("Done."), ...parseYaml(sample("docs/triggers.md", "yaml")) });
  expect(resolveConfig(config, "The sample", {}).deployment.triggers.size).toBe(6);
});

test("the sample query is valid", () => {
  expect(validate(apiSchema(), parse(sample("docs/api.md", "graphql")))).toEqual([]);
});

test("the README's agent works as written", async () => {
  const endpoint = await scriptedEndpoint((request) =>
    repliesIn(request) === 0 ? asks(["refund", { order: "1182" }]) : toolResults(request)[0],
  );
  const cwd = writeConfig(scratchFolder(), sample("README.md", "ts"), "ts");
  await serve(cwd, { ...(await scratchStores()), OPENAI_BASE_URL: endpoint.model.baseUrl });
  const run = perdure(["run", "support", "Refund order 1182"], { cwd });
  const [, call] = await run.printed(/perdure approve ([\w.-]+),/);
  await perdureExits(["approve", call], { cwd });
  expect(await run.exited).toBe(0);
  expect(run.stdout).toContain(`\nRefunded 1182 under ${call}\n`);
});
