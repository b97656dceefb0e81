import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { command } from "../../support/command.ts";
import { perdureExits } from "../../support/process.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { sharedPath } from "../../support/shared-data.ts";

const folder = sharedPath("data/trajectories");

test.skipIf(!folder)("the files of recorded runs import as they are", async () => {
  const api = await launch({ model: scripted("Done.") }, undefined, { roles: ["api"] });
  const files = readdirSync(folder)
    .filter((file) => file.endsWith(".json"))
    .map((file) => join(folder, file));
  const { stdout } = await perdureExits(["import", ...files, "--json", "--url", api.url, "--token", "admin"], {});
  expect(JSON.parse(stdout)).toHaveLength(files.length);
});

const transcript = (subject) => ({
  subject,
  messages: [
    { role: "system", content: "Help." },
    { role: "user", content: "订单 1?" },
    asks(["lookup", { order: 1 }]),
    { role: "tool", tool_call_id: "call_0", content: "Shipped." },
    { role: "assistant", content: "It has shipped." },
  ],
});

async function importing(api, name, text) {
  const file = join(scratchFolder(), name);
  writeFileSync(file, text);
  return command(["import", file, "--json", "--url", api.url, "--token", "admin"]);
}

test("files as people save them give the same tasks, marked as imported and with their subjects", async () => {
  const api = await launch({ model: scripted("Done.") });
  const both = [transcript("a"), transcript("b")];
  const inParts = JSON.stringify(both, (key, value) =>
    key === "content" && typeof value === "string" ? [{ type: "text", text: value }] : value,
  );
  const saved = [
    JSON.stringify(both, null, 2),
    `\uFEFF${both.map((each) => JSON.stringify(each)).join("\r\n\r\n")}\r\n`,
    inParts,
  ];
  const outputs = [];
  for (const text of saved) outputs.push((await importing(api, "runs.json", text)).stdout);

  expect(new Set(outputs).size).toBe(1);
  expect((await api.query("{ tasks { nodes { kind subject goal reply status } } }")).tasks.nodes).toEqual(
    ["a", "b"].map((subject) => ({
      kind: "IMPORTED",
      subject,
      goal: "订单 1?",
      reply: "It has shipped.",
      status: "COMPLETED",
    })),
  );
});

test.each([
  ['{"messages": [', "line 3: this is not JSON"],
  ['{"messages": [{"role": "wizard"}]}', "line 3: messages"],
])("a file that holds %s names its line and imports nothing", async (broken, message) => {
  const api = await launch({ model: scripted("Done.") });
  expect(await importing(api, "runs.jsonl", `${JSON.stringify(transcript("a"))}\n\n${broken}\n`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(message),
  });
  expect((await api.query("{ tasks { totalCount } }")).tasks.totalCount).toBe(0);
});
