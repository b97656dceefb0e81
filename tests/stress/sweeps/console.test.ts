import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { CHROMIUM, seriousViolations, sharedBrowser } from "../../support/browser.ts";
import { busyServer, SCREENS, visit } from "../../support/scenes/console.ts";

describe.runIf(CHROMIUM)("the console", { timeout: 240_000 }, () => {
  const browse = sharedBrowser();

  test("every view opens from its link, fits a wide and a narrow screen, and passes axe", async () => {
    const { api, views } = await busyServer();
    const { page, trouble } = await browse(`${api.url}/#token=admin`);
    for (const [name, path] of Object.entries(views)) {
      await visit(page, path);
      for (const [screen, { viewport, colorScheme }] of Object.entries(SCREENS)) {
        await page.setViewportSize(viewport);
        await page.emulateMedia({ colorScheme });
        trouble.push(...(await seriousViolations(page)), ...(await page.getByRole("alert").allInnerTexts()));
        if (await page.evaluate("document.documentElement.scrollWidth > innerWidth"))
          trouble.push(`${path} overflows when ${screen}`);
        const folder = process.env.TEST_SCREENSHOTS;
        if (folder) await page.screenshot({ path: join(folder, `${name}-${screen}.png`), fullPage: true });
      }
    }
    expect(trouble).toEqual([]);
  });
});
