import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse, validate } from "graphql";
import { expect, test } from "vitest";
import { apiSchema } from "../../src/api/schema.ts";
import { createProgram } from "../../src/cli/program.ts";
import { agentEvents } from "../../src/domain/agent/definition.ts";
import { logEvents } from "../../src/domain/log/events.ts";
import { taskEvents } from "../../src/domain/task/events.ts";
import { z } from "../../src/index.ts";
import { configSchema } from "../../src/infra/config/schema.ts";
import { perdure, perdureExits, ROOT, serve, writeConfig } from "../support/process.ts";
import { scratchFolder, scratchStores } from "../support/scratch.ts";
import { asks, repliesIn, scriptedEndpoint, toolResults } from "../support/scripted-model.ts";

const read = (file) => readFileSync(join(ROOT, file), "utf8");
const sample = (file, language) => read(file).split(`\`\`\`${language}\n`)[1].split("```")[0];
const missingFrom = (file, names) => names.filter((name) => !new RegExp(`(\`|## )${name}\\b`).test(read(file)));

function keysIn(schema) {
  if (typeof schema !== "object" || schema === null) return [];
  return [...Object.keys(schema.properties ?? {}), ...Object.values(schema).flatMap(keysIn)];
}

test("the manual names every setting, command, flag and event type", () => {
  const settings = keysIn(z.toJSONSchema(configSchema, { io: "input", unrepresentable: "any" }));
  const commands = createProgram().commands.flatMap((command) => [
    command.name(),
    ...command.options.map(({ long }) => long),
  ]);
  expect(missingFrom("docs/config.md", settings)).toEqual([]);
  expect(missingFrom("docs/cli.md", commands)).toEqual([]);
  expect(missingFrom("docs/events.md", Object.keys({ ...taskEvents, ...agentEvents, ...logEvents }))).toEqual([]);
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
