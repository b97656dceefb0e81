import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { browse, CHROMIUM } from "../../support/browser.ts";
import { command } from "../../support/command.ts";
import { withCompileCache } from "../../support/data-folders.ts";
import { perdure, perdureExits, signInLink } from "../../support/process.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";
import { scriptedEndpoint } from "../../support/scripted-model.ts";

async function demo() {
  const cwd = withCompileCache(scratchFolder());
  const run = perdure(["demo", "--port", "0"], { cwd, env: await scratchStores() });
  const [link] = await run.printed(/http\S+graphiql\S+/);
  const { token } = await signInLink(run);
  return { run, cwd, token, link: `${link}#token=${token}` };
}

test("the demo says that its model is scripted, posts the brief once approved, and leaves its server up", async () => {
  const { run, cwd, token } = await demo();
  expect(run.stdout + run.stderr).not.toContain(token);
  expect(run.stdout).toMatch(
    /scripted model[\s\S]*Waiting for approval: post_brief[\s\S]*\| # Daily brief: Postgres[\s\S]*COMPLETED/,
  );
  expect(run.stdout).not.toContain("office closes");
  const tasks = async () =>
    JSON.parse((await command(["tasks", "--json"], { cwd })).stdout).map(({ id, status }) => [
      id.startsWith("fork-"),
      status,
    ]);
  await expect.poll(tasks).toEqual([
    [false, "COMPLETED"],
    [true, "COMPLETED"],
    [false, "WAITING"],
  ]);
  expect(readdirSync(join(cwd, ".perdure/briefs"))).toHaveLength(2);
  run.child.kill("SIGINT");
  expect(await run.exited).toBe(0);
});

test("the demo uses a model that is configured", async () => {
  const endpoint = await scriptedEndpoint(() => "Nothing today.");
  const env = { ...(await scratchStores()), OPENAI_BASE_URL: endpoint.model.baseUrl, OPENAI_MODEL: "mine" };
  const { code, stdout } = await perdureExits(["demo", "--port", "0", "--exit"], {
    cwd: withCompileCache(scratchFolder()),
    env,
  });
  expect([code, endpoint.requests[0].model]).toEqual([0, "mine"]);
  expect(stdout).toMatch(/The model is mine[\s\S]*\nNothing today\.\n\nCOMPLETED/);
});

test.runIf(CHROMIUM)(
  "GraphiQL opens from a link, loads nothing from elsewhere, and queries and subscribes",
  async () => {
    const { run, link } = await demo();
    const [, id] = await run.printed(/Task ([\w-]+):/);
    const { page, trouble } = await browse(link);
    const editor = page.locator(".graphiql-query-editor .CodeMirror");
    const result = () => page.locator(".result-window").innerText();
    await editor.waitFor();
    await page.locator(".graphiql-execute-button").click();
    await expect.poll(result).toContain("post_brief");
    await editor.evaluate(
      (node, text) => node.CodeMirror.setValue(text),
      `subscription { taskUpdated(taskId: "${id}") { reply } }`,
    );
    await page.locator(".graphiql-execute-button").click();
    await expect.poll(result).toContain("saved and posted");
    expect(trouble).toEqual([]);
  },
);
