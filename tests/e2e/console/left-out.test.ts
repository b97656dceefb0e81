import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runTurns } from "../../support/app.ts";
import { axeFindings, browse, CHROMIUM } from "../../support/browser.ts";
import { asks } from "../../support/scripted-model.ts";

test.runIf(CHROMIUM)("a task's page names the files that are not in the log, a page at a time", async () => {
  const run = (_input, { workspace }) => {
    for (let n = 10; n < 35; n++) writeFileSync(join(workspace.path, `scan-${n}.bin`), "x".repeat(11));
  };
  const { api, id } = await runTurns([asks("save")], {
    tools: { save: { run } },
    agent: { workspace: {} },
    limits: { workspaceFileBytes: 10 },
  });
  const { page, trouble } = await browse(`${api.url}/tasks/${id}#token=admin`);
  await page.getByRole("heading", { name: "Files that are not in the log (25)" }).waitFor();
  await page.getByRole("button", { name: "Next page" }).click();
  const row = await page.getByRole("row").filter({ hasText: "scan-34.bin" }).innerText();
  expect(row).toContain("11 bytes, past limits.workspaceFileBytes");
  expect(row).toContain(join("workspaces", id, "files"));
  expect([...trouble, ...(await axeFindings(page))]).toEqual([]);
});
