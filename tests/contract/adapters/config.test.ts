import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as library from "../../../src/index.ts";
import { loadConfigFile } from "../../../src/infra/config-file/file.ts";
import { resolveConfig } from "../../../src/infra/config-file/resolve.ts";
import { configWith } from "../../support/app.ts";
import { scratchFolder } from "../../support/scratch.ts";

const { z } = library;
const model = { model: "m", baseUrl: "http://127.0.0.1:1/v1" };
const tool = (more) => ({ tools: { pay: { run: () => "ok", ...more } } });
const token = (more) => ({ auth: { tokens: [{ token: "t", actor: "a", roles: ["admin"], ...more }] } });

function load(name, content, environment = {}) {
  const file = join(scratchFolder(), name);
  writeFileSync(file, content);
  return loadConfigFile(file, library, environment);
}

test.each([
  [{ agent: { buget: {} } }, 'agents.agent: unknown key "buget". Did you mean "budget"?'],
  [{ agent: { instructions: undefined } }, "agents.agent.instructions: this is required"],
  [{ agent: { model: "defualt" } }, 'agents.agent.model: there is no model "defualt". Did you mean "default"?'],
  [{ ...tool(), agent: { tools: ["pya"] } }, 'agents.agent.tools: there is no tool "pya". Did you mean "pay"?'],
  [{ agent: { tools: ["constructor"] } }, 'there is no tool "constructor"'],
  [{ ...tool(), agent: { budget: { calls: { paid: 1 } } } }, "agents.agent.budget.calls: there is no tool"],
  [{ agent: { budget: { usd: 1 } } }, "models.default has no price"],
  [{ model: { ...model, fallback: "spare" } }, 'models.default.fallback: there is no model "spare"'],
  [{ model: { model: "m" } }, "models.default: set apiKey or OPENAI_API_KEY"],
  [{ model: { ...model, baseUrl: "localhost:11434" } }, "the base URL must look like"],
  [{ model: { ...model, params: { messages: [] } } }, "models.default.params.messages: Perdure sets this field itself"],
  [tool({ timeout: "30" }), 'tools.pay.timeout: expected a duration such as "30s"'],
  [tool({ timeout: "30d" }), "longer than 24 days"],
  [tool({ effect: "write" }), "tools.pay.effect"],
  [tool({ approval: { approver: 2 } }), 'tools.pay.approval: unknown key "approver". Did you mean "approvers"?'],
  [tool({ run: undefined }), "tools.pay: give exactly one of: run, http"],
  [tool({ input: z.string() }), "tools.pay: input: it must describe an object"],
  [tool({ input: z.object({ on: z.date() }) }), "Use z.coerce.date()"],
  [tool({ input: { type: "object", properties: { n: { type: "nubmer" } } } }), "tools.pay: input: schema is invalid"],
  [tool({ input: z.object({ order: z.string() }), auditFields: ["ordr"] }), 'no field "ordr". Did you mean "order"?'],
  [{ tools: { "has space": { run: () => 1 } } }, "a name has 1 to 64 letters"],
  [token({ roles: ["root"] }), "auth.tokens[0].roles[0]"],
  [token({ roles: ["user"] }), 'must list its "agents"'],
  [token({ subject: "s" }), 'restrict only a "user" token'],
  [token({ actor: "worker:1" }), "reserved"],
  [{ server: { origins: ["https://app.example/"] } }, "server.origins[0]: expected an origin"],
])("a bad config names its path and cause (%#)", (parts, message) => {
  expect(() => resolveConfig(configWith({ model, ...parts }), "The config", {})).toThrow(message);
});

test("a zod schema shows the model its input side", () => {
  const input = z.object({ n: z.number().default(1), on: z.coerce.date() });
  const { deployment } = resolveConfig(configWith({ model, ...tool({ input }) }), "The config", {});
  expect(deployment.tools.get("pay").spec.parameters).toMatchObject({
    required: ["on"],
    properties: { on: { format: "date-time" } },
  });
});

const variable = (name) => `\${${name}}`;
const YAML = `agents:\n  a:\n    instructions: |\n      Café ${variable("WHO")} $${variable("KEPT")} ${variable("UNSET:-plain")}\n      two\nmodels:\n  default: { model: m, baseUrl: "http://127.0.0.1:1/v1" }\n`;

test.each([
  ["UTF-8", Buffer.from(YAML)],
  ["a BOM and CRLF", Buffer.from(`\ufeff${YAML.replaceAll("\n", "\r\n")}`)],
  ["UTF-16", Buffer.from(`\ufeff${YAML}`, "utf16le")],
])("YAML saved with %s reads the same, and a variable stays text", async (_name, bytes) => {
  const { settings } = await load("perdure.config.yaml", bytes, { WHO: '"\nauth: {}' });
  expect(settings.agents.a.instructions).toBe(`Café "\nauth: {} ${variable("KEPT")} plain\ntwo\n`);
});

test.each([
  ["perdure.config.yaml", YAML, "agents.a.instructions: the environment variable WHO is not set"],
  ["perdure.config.yaml", Buffer.from(YAML, "latin1"), "Save it as UTF-8"],
  ["perdure.config.yaml", "", "must hold an object"],
  ["perdure.config.json", '{\n"agents": {},\n"agents": {}}', "line 3"],
  ["perdure.config.ts", "export const config = {};", "export as its default"],
  ["perdure.config.ts", 'import "./missing.ts"; export default {};', "missing.ts"],
  ["perdure.config.toml", "", "must end in one of"],
])("%s that cannot be used says why (%#)", async (name, content, message) => {
  await expect(load(name, content)).rejects.toThrow(message);
});

test.each([
  ["perdure.config.js", "module.exports = { worker: { concurrency: 3 } };"],
  ["perdure.config.mjs", "export default { worker: { concurrency: await Promise.resolve(3) } };"],
  [
    "perdure.config.ts",
    'import { defineConfig, z } from "perdure"; export default defineConfig({ worker: { concurrency: z.int().parse(3) } });',
  ],
  ["perdure.config.json", '{\n\t"worker": {\n\t\t"concurrency": 3\n\t}\n}'],
])("%s loads", async (name, content) => {
  expect((await load(name, content)).settings.worker.concurrency).toBe(3);
});

test("a variable can set a number, and a token that looks like one stays text", async () => {
  const yaml = `worker:\n  concurrency: ${variable("N")}\nauth:\n  tokens: [{ token: "${variable("N")}", actor: a, roles: [admin] }]`;
  const { settings } = await load("perdure.config.yaml", yaml, { N: "12" });
  expect([settings.worker.concurrency, settings.auth.tokens[0].token]).toEqual([12, "12"]);
});

test("a YAML error gives its place, and does not quote the lines there", async () => {
  const yaml = "models:\n  default:\n    apiKey: sk-one\n    apiKey: sk-two\n";
  await expect(load("perdure.config.yaml", yaml)).rejects.toThrow(/must be unique at line 4, column 5\.$/);
});
