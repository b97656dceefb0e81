import { describe, expect, test } from "vitest";
import { CHROMIUM, sharedBrowser } from "../../support/browser.ts";
import { busyServer, faultsOnScreens, loaded, openDialog, unfold, visit } from "../../support/scenes/console.ts";

const DIALOGS = {
  Approve: "inbox",
  Edit: "inbox",
  Resolve: "inbox",
  Forget: "memory",
  Fork: "story",
  "Run now": "triggers",
};

describe.runIf(CHROMIUM)("the console", { timeout: 240_000 }, () => {
  const browse = sharedBrowser();

  test("every view and kind of dialog fits its screen and passes axe: light, dark and on a phone", async () => {
    const { api, views } = await busyServer();
    const { page, trouble } = await browse(`${api.url}/#token=admin`);
    await page.getByRole("navigation").waitFor();
    const inspect = async (name, fullPage) => trouble.push(...(await faultsOnScreens(page, name, fullPage)));
    for (const [name, path] of Object.entries(views)) {
      await visit(page, path);
      if (["story", "child"].includes(name)) await unfold(page);
      await inspect(name, true);
    }
    for (const [button, view] of Object.entries(DIALOGS)) {
      await visit(page, views[view]);
      await openDialog(page, button);
      await loaded(page);
      await inspect(button, false);
    }
    expect(trouble).toEqual([]);
  });
});
