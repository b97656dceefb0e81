import { join } from "node:path";
import { expect, test } from "vitest";
import { axeFindings, browse, CHROMIUM } from "../../support/browser.ts";
import { ROOT, SHORT_LIFE, spawnProgram } from "../../support/process.ts";
import { freePort } from "../../support/proxy.ts";
import { scratchFolder } from "../../support/scratch.ts";

const REPLY = /^I have your file bill.txt. This is a scripted model, .* to see an approval.$/;

test.skipIf(!CHROMIUM)(
  "the chat example survives a reload and a killed server in mid-reply",
  { timeout: 120_000 },
  async () => {
    const [cwd, PORT] = [scratchFolder(), String(await freePort())];
    async function serve(WORD_EVERY_MS) {
      const args = [...SHORT_LIFE, join(ROOT, "node_modules/.bin/jiti"), join(ROOT, "examples/chat/server.ts")];
      const run = spawnProgram(process.execPath, args, { cwd, env: { PORT, WORD_EVERY_MS } });
      await run.printed(/The chat is at/);
      return run;
    }
    // The first server would take half a minute over its reply.
    const first = await serve("700");
    const { page, trouble } = await browse(`http://127.0.0.1:${PORT}/`);
    const shown = (selector) => page.locator(`section ${selector}`).allTextContents();
    const say = async (text) => {
      await page.getByLabel("Message", { exact: true }).fill(text);
      await page.getByRole("button", { name: "Send" }).click();
    };

    await page
      .getByLabel("Attachment")
      .setInputFiles({ name: "bill.txt", mimeType: "text/plain", buffer: Buffer.from("40") });
    await say("Is this right?");
    await page.locator(".draft", { hasText: "I have " }).waitFor();
    const [before] = await shown(".draft");
    await page.reload();
    await page.locator(".draft").waitFor();
    expect((await shown(".draft"))[0].slice(0, before.length)).toBe(before);

    first.child.kill("SIGKILL");
    await page.getByText("Reconnecting…").waitFor();
    expect(await shown(".draft")).toHaveLength(1);
    await serve("5");
    await expect.poll(() => shown("p")).toEqual(["Is this right?Attached: bill.txt", expect.stringMatching(REPLY)]);
    await page.locator(".draft").waitFor({ state: "detached" });
    expect((await shown(".agent"))[0].match(/scripted model/g)).toHaveLength(1);

    await say("Please refund it.");
    await page.getByText("Allow refund?").waitFor();
    await page.reload();
    await page.getByText("Allow refund?").waitFor();
    await page.getByRole("button", { name: "Is this right?" }).waitFor();
    expect(await axeFindings(page)).toEqual([]);
    if (process.env.TEST_SCREENSHOTS) await page.screenshot({ path: join(process.env.TEST_SCREENSHOTS, "chat.png") });
    await page.getByRole("button", { name: "Approve" }).click();
    await page.getByText("Order 1182 has been refunded.").waitFor();
    expect([await shown("fieldset"), trouble]).toEqual([[], []]);
  },
);
