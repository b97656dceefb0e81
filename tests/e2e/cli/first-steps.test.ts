import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { command, serveHere } from "../../support/command.ts";
import { withEmptyDatabase } from "../../support/data-folders.ts";
import { perdureExits, writeConfig } from "../../support/process.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";
import { asks, scriptedEndpoint } from "../../support/scripted-model.ts";

test.each([[[]], [["--yaml"]]])("init %s writes a project that runs, and overwrites none", async (flags) => {
  const cwd = scratchFolder();
  expect((await command(["init", ...flags], { cwd })).code).toBe(0);
  expect(await command(["init"], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("is there already"),
  });

  const server = await serveHere(withEmptyDatabase(cwd));
  expect(await command(["doctor"], { cwd })).toMatchObject({ code: 0 });
  const api = server.api.as(readFileSync(join(cwd, ".perdure", "admin-token"), "utf8").trim());
  const id = await api.start({ agent: "support" });
  await api.approve((await api.untilCall(id, "AWAITING_APPROVAL")).id);
  await api.until(id, "COMPLETED");
  expect(await api.calls(id)).toMatchObject([{ status: "SUCCEEDED" }]);
});

test("doctor finds a model that calls no tool, a server that cuts prompts and an MCP server that is not there", async () => {
  const reading = (chars) =>
    scriptedEndpoint(({ tools, messages }) =>
      tools ? asks("get_order") : (messages[1].content.slice(-chars).match(/\d+/g)?.join() ?? "Which codes?"),
    );

  const [whole, cutting, mute] = await Promise.all([reading(1e6), reading(8000), scriptedEndpoint(() => "I cannot.")]);
  const config = {
    models: { default: whole.model, cutting: cutting.model, mute: mute.model },
    mcpServers: { gone: { command: "no-such-program" } },
  };
  const cwd = writeConfig(scratchFolder(), JSON.stringify(config), "json");
  const { code, stdout } = await perdureExits(["doctor"], { cwd, env: await scratchStores() });

  expect(code).toBe(1);
  expect(stdout.trim().split("\n")).toEqual(
    [
      /^ok +config/,
      /^ok +stores/,
      /^FAILED +MCP server gone/,
      /^ok +model default/,
      /^ok +model default.*whole/,
      /^ok +model cutting/,
      /^FAILED +model cutting.*cut long prompts/,
      /^FAILED +model mute.*called no tool/,
    ].map((line) => expect.stringMatching(line)),
  );
});
