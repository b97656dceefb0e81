import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse, validate } from "graphql";
import { expect, test } from "vitest";
import { parse as parseYaml } from "yaml";
import { apiSchema } from "../../src/api/schema.ts";
import { createProgram } from "../../src/cli/program.ts";
import { allEvents } from "../../src/domain/log/catalog.ts";
import { z } from "../../src/index.ts";
import { resolveConfig } from "../../src/infra/config/resolve.ts";
import { configSchema } from "../../src/infra/config/schema.ts";
import { configWith } from "../support/app.ts";
import { perdure, perdureExits, ROOT, serve, writeConfig } from "../support/process.ts";
import { scratchFolder, scratchStores } from "../support/scratch.ts";
import { asks, repliesIn, scripted, scriptedEndpoint, toolResults } from "../support/scripted-model.ts";

const read = (file) => readFileSync(join(ROOT, file), "utf8");
const sample = (file, language) => read(file).split(`\`\`\`${language}\n`)[1].split("```")[0];
const missingFrom = (file, names) => names.filter((name) => !new RegExp(`(\`|## )${name}\\b`).test(read(file)));

function keysIn(schema) {
  if (typeof schema !== "object" || schema === null) return [];
  return [...Object.keys(schema.properties ?? {}), ...Object.values(schema).flatMap(keysIn)];
}

test("the manual names every setting, command, flag and event type", () => {
  const settings = keysIn(z.toJSONSchema(configSchema, { io: "input", unrepresentable: "any" }));
  const namesIn = (command, lead) =>
    command.commands.flatMap((each) => [
      lead + each.name(),
      ...each.options.map(({ long }) => long),
      ...namesIn(each, `${each.name()} `),
    ]);
  const commands = namesIn(createProgram(), "");
  expect(missingFrom("docs/config.md", settings)).toEqual([]);
  expect(missingFrom("docs/cli.md", commands)).toEqual([]);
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
