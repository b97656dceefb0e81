import { existsSync, readdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { perdure, perdureExits } from "../support/process.ts";
import { scratchFolder, scratchStores } from "../support/scratch.ts";
import { scriptedEndpoint } from "../support/scripted-model.ts";

const onPath = (name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name));
const browserPath =
  process.env.TEST_CHROMIUM ?? ["chromium", "chromium-browser", "google-chrome"].flatMap(onPath).find(existsSync);
if (!browserPath)
  process.stderr.write("Skipping the browser test: Chromium is neither on PATH nor in TEST_CHROMIUM.\n");

async function demo() {
  const cwd = scratchFolder();
  const run = perdure(["demo", "--port", "0"], { cwd, env: await scratchStores() });
  const [link] = await run.printed(/http\S+#token=\S+/);
  return { run, cwd, link };
}

test("the demo says that its model is scripted, posts the brief once approved, and leaves its server up", async () => {
  const { run, cwd } = await demo();
  expect(run.stdout).toMatch(
    /scripted model[\s\S]*Waiting for approval: post_brief[\s\S]*\| # Daily brief: Postgres[\s\S]*COMPLETED/,
  );
  expect(run.stdout).not.toContain("office closes");
  expect(readdirSync(join(cwd, ".perdure/briefs"))).toHaveLength(1);
  expect((await perdureExits(["tasks"], { cwd })).stdout).toContain("daily-brief  COMPLETED");
  run.child.kill("SIGINT");
  expect(await run.exited).toBe(0);
});

test("the demo uses a model that is configured", async () => {
  const endpoint = await scriptedEndpoint(() => "Nothing today.");
  const env = { ...(await scratchStores()), OPENAI_BASE_URL: endpoint.model.baseUrl, OPENAI_MODEL: "mine" };
  const { code, stdout } = await perdureExits(["demo", "--port", "0", "--exit"], { cwd: scratchFolder(), env });
  expect([code, endpoint.requests[0].model]).toEqual([0, "mine"]);
  expect(stdout).toMatch(/The model is mine[\s\S]*\nNothing today\.\n\nCOMPLETED/);
});

test.runIf(browserPath)(
  "GraphiQL opens from the printed link, loads nothing from elsewhere, and queries and subscribes",
  async () => {
    const { run, link } = await demo();
    const [, id] = await run.printed(/Task ([\w-]+):/);
    const browser = await chromium.launch({ executablePath: browserPath });
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    const trouble = [];
    await page.route(
      ({ origin }) => origin !== new URL(link).origin,
      (route) => trouble.push(route.request().url()) && route.abort(),
    );
    page.on("console", (message) => message.type() === "error" && trouble.push(message.text()));
    await page.goto(link);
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
