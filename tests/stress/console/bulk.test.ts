import { describe, expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { CHROMIUM, sharedBrowser } from "../../support/browser.ts";
import { finish } from "../../support/bulk.ts";
import {
  button,
  faultsOnScreens,
  inDialog,
  loseReply,
  openDialog,
  shows,
  visit,
} from "../../support/scenes/console.ts";
import { scripted } from "../../support/scripted-model.ts";
import { first } from "../../support/tenants.ts";

describe.runIf(CHROMIUM)("the console", { timeout: 120_000 }, () => {
  const browse = sharedBrowser();

  test("tries an action on the tasks that match, starts it once, reports on it, stops one, and retries a task", async () => {
    let answer = "";
    const api = await launch({ model: scripted(() => answer) }, undefined, { roles: ["api", "worker", "projector"] });
    const failed = await api.start();
    await api.until(failed, "FAILED");
    answer = "Hello.";
    const chats = [await api.start({ conversation: true }), await api.start({ conversation: true })];
    await Promise.all(chats.map((id) => api.until(id, "INPUT")));
    const { page, trouble } = await browse(`${api.url}/tasks?waitingFor=INPUT#token=operator`);

    const dialog = await openDialog(page, "Change all");
    await dialog.getByLabel("Action", { exact: true }).selectOption("RESUME");
    await shows(dialog, /would take 2 tasks\. In a dry run, 0 of 2 were changed\..*It needs no change/);
    trouble.push(...(await faultsOnScreens(page, "bulk-dialog", false)));
    await dialog.getByLabel("Action", { exact: true }).selectOption("CANCEL");
    await dialog.getByLabel("Reason").fill("<b>Closed</b>");
    await shows(dialog, /2 of 2 were changed/);
    await loseReply(page, "StartBulkAction");
    await button(dialog, "Start").click();
    await shows(dialog, /may or may not/);
    await button(dialog, "Start").click();
    await shows(page.getByRole("main"), /Cancel: 2 tasks Running.*0 of 2.*<b>Closed<\/b>/);
    const { nodes } = await first(api, "{ bulkActions { nodes { id } } }");
    expect(nodes).toHaveLength(1);
    await api.cancel(chats[0]);
    await finish(api, nodes[0]);
    await shows(page.getByRole("main"), /Done.*1 changed, 1 skipped.*no longer matches/);
    trouble.push(...(await faultsOnScreens(page, "bulk-action", true)));

    await visit(page, "/tasks");
    await (await openDialog(page, "Change all")).getByLabel("Action", { exact: true }).selectOption("RETRY");
    await shows(dialog, /would take 1 task\./);
    expect(await button(dialog, "Start").isDisabled()).toBe(true);
    await dialog.getByLabel("Take every task").check();
    await button(dialog, "Start").click();
    await button(page, "Stop").click();
    await shows(page.getByRole("main"), /Retry: 1 task Stopping/);

    await visit(page, `/tasks/${failed}`);
    await inDialog(page, "Retry");
    await shows(page.getByRole("main"), /Completed.*retried from revision 0/);
    expect(trouble).toEqual([]);
  });
});
