import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { serve, writeConfig } from "../../support/process.ts";
import { postgresStores, scratchFolder } from "../../support/scratch.ts";

const CONFIG = `
  import { rules } from "./rules.mjs";
  import direct from "./direct.cjs";
  const tools = Object.fromEntries(Object.entries({ ...rules, direct }).map(([name, approval]) =>
    [name, { description: name, approval, run: () => "Done." }]));
  const tool_calls = Object.keys(tools).map((name) => ({ id: name, type: "function", function: { name, arguments: "{}" } }));
  const complete = ({ messages }) => ({ choices: [{ message: messages.length > 2 ? { content: "Done." } : { tool_calls } }] });
  export default {
    models: { default: { complete } },
    tools,
    agents: { agent: { instructions: "Go.", tools: Object.keys(tools) } },
    auth: { tokens: [{ token: "admin", actor: "admin", roles: ["admin"] }] },
  };`;

const RULES = `
  import module from "./module.mjs";
  import script from "./script.js";
  import common from "./common.cjs";
  export const rules = { module, script, ...common };`;

test("--watch reloads every file that the config imports, or says that it cannot", async () => {
  const folder = writeConfig(scratchFolder(), CONFIG, "ts");
  const write = (name, text) => writeFileSync(join(folder, name), text);
  write("package.json", '{ "type": "module" }');
  write("rules.mjs", RULES);
  write("common.cjs", 'module.exports = { nested: require("./nested.cjs"), json: require("./data.json") };');
  const setApproval = {
    module: (on) => write("module.mjs", `export default ${on};`),
    script: (on) => write("script.js", `export default ${on};`),
    nested: (on) => write("nested.cjs", `module.exports = ${on};`),
    json: (on) => write("data.json", `${on}`),
    direct: (on) => write("direct.cjs", `module.exports = ${on};`),
  };
  for (const set of Object.values(setApproval)) set(false);
  const server = await serve(folder, await postgresStores(), ["--watch"]);
  const { api } = server;
  await api.until(await api.start(), "COMPLETED");

  for (const [index, set] of Object.values(setApproval).entries()) {
    set(true);
    await server.printed(new RegExp(`(Reloaded the config\\.\\n.*){${index + 1}}`, "s"));
  }
  const id = await api.start();
  await api.until(id, "APPROVAL");
  expect((await api.calls(id)).map(({ tool, status }) => `${tool} ${status}`)).toEqual(
    Object.keys(setApproval).map((tool) => `${tool} AWAITING_APPROVAL`),
  );

  write("late.mjs", "export const on = true;");
  write("nested.cjs", 'module.exports = require("./late.mjs").on;');
  await expect
    .poll(
      () => {
        write("late.mjs", "export const on = false;");
        return server.stderr;
      },
      { interval: 500 },
    )
    .toMatch(/late\.mjs is an ES module.*Restart the server\.\nThe config that was loaded before stays in use/);
});
