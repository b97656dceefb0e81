import { join } from "node:path";
import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { browse, CHROMIUM } from "../../support/browser.ts";
import { directedModel } from "../../support/directed-model.ts";

test.runIf(CHROMIUM)(
  "a page that is opened in mid-reply has the text so far, and drops a failed attempt's",
  async () => {
    const { model, next } = await directedModel();
    const api = await launch({ model });
    const id = await api.start();
    const first = await next();
    first.write("So far");
    const { page, trouble } = await browse(`${api.url}/tasks/${id}#token=admin`);
    const draft = () => page.locator(".written").allTextContents();
    await expect.poll(draft).toEqual(["So far"]);
    first.write(", and on");
    await expect.poll(draft).toEqual(["So far, and on"]);
    if (process.env.TEST_SCREENSHOTS) await page.screenshot({ path: join(process.env.TEST_SCREENSHOTS, "draft.png") });
    first.cut();
    const second = await next();
    await expect.poll(draft).toEqual([]);
    second.write("Anew");
    await expect.poll(draft).toEqual(["Anew"]);
    expect(trouble).toEqual([]);
  },
);
