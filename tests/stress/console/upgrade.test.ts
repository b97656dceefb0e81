import { join } from "node:path";
import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { axeFindings, browse, CHROMIUM } from "../../support/browser.ts";
import { openDialog } from "../../support/scenes/console.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

test.runIf(CHROMIUM)("an outdated task says so, and is upgraded into the stage that is chosen", async () => {
  const model = scripted(asks(["ask_person", { question: "Which order?" }]), "Done.");
  const parts = (...names) => ({
    model,
    agent: { tools: ["ask_person"], stages: names.map((name) => ({ name, instructions: "Work." })) },
  });
  const api = await launch(parts("draft"));
  const { id } = await api.until(await api.start(), "INPUT");
  await api.reload(parts("plan", "write"));
  const { page, trouble } = await browse(`${api.url}/tasks/${id}#token=operator`);
  const heading = page.getByRole("heading", { name: "Outdated version" });
  await heading.waitFor();
  const findings = await axeFindings(page);
  const dialog = await openDialog(page, "Upgrade");
  await dialog.getByLabel("Go on in").selectOption("write");
  if (process.env.TEST_SCREENSHOTS) await page.screenshot({ path: join(process.env.TEST_SCREENSHOTS, "upgrade.png") });
  await dialog.locator("[type=submit]").click();
  await heading.waitFor({ state: "detached" });
  await page.getByText("upgraded the task to another version").waitFor();
  expect(await api.fields(id, "stage outdated")).toEqual({ stage: "write", outdated: false });
  expect([...trouble, ...findings]).toEqual([]);
});
