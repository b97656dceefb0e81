import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { axeFindings, CHROMIUM, sharedBrowser } from "../../support/browser.ts";
import { busyServer, loaded, openDialog, SCREENS, unfold, visit } from "../../support/scenes/console.ts";

const DIALOGS = {
  Approve: "inbox",
  Edit: "inbox",
  Resolve: "inbox",
  Forget: "memory",
  Fork: "story",
  "Run now": "triggers",
};

const overflows = (page) => page.evaluate("document.documentElement.scrollWidth > innerWidth");

describe.runIf(CHROMIUM)("the console", { timeout: 240_000 }, () => {
  const browse = sharedBrowser();

  test("every view and kind of dialog fits its screen and passes axe: light, dark and on a phone", async () => {
    const { api, views } = await busyServer();
    const { page, trouble } = await browse(`${api.url}/#token=admin`);
    await page.getByRole("navigation").waitFor();
    async function inspect(name, fullPage) {
      await page.evaluate("scrollTo(0, 0)");
      for (const [screen, { viewport, colorScheme }] of Object.entries(SCREENS)) {
        await page.setViewportSize(viewport);
        await page.emulateMedia({ colorScheme });
        trouble.push(...(await axeFindings(page)), ...(await page.getByRole("alert").allInnerTexts()));
        if (await overflows(page)) trouble.push(`${name} overflows: ${screen}`);
        const folder = process.env.TEST_SCREENSHOTS;
        if (folder) await page.screenshot({ path: join(folder, `${name}-${screen}.png`), fullPage });
      }
      for (const width of [700, 880, 1060]) {
        await page.setViewportSize({ width, height: 800 });
        if (await overflows(page)) trouble.push(`${name} overflows at ${width} px`);
      }
    }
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
