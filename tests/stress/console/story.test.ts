import { describe, expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { axeFindings, CHROMIUM, sharedBrowser } from "../../support/browser.ts";
import { revisionOf } from "../../support/forks.ts";
import { busyServer, button, shows, signingIn, unfold, visit } from "../../support/scenes/console.ts";
import { scripted } from "../../support/scripted-model.ts";

describe.runIf(CHROMIUM)("a task's story in the console", { timeout: 120_000 }, () => {
  const signIn = signingIn(sharedBrowser());

  test("has steps that open, nested children, a waterfall that adds up, and all of it follows the slider", async () => {
    const { api, views, done, delegated } = await busyServer();
    const page = await signIn(api, "admin", views.story);
    const main = page.getByRole("main");
    expect(await main.innerText()).not.toMatch(/ToolCall|I need the order's total|\*\*/);
    await unfold(page);
    await shows(
      main,
      /Reasoning I need the order's total.*item Kettle.*approver approved refund. “Fine.”.*The task completed\./,
    );
    await button(page, "Waterfall").click();
    const { costUsd } = (await api.task(done)).usage;
    await shows(
      main,
      new RegExp(`In all: .* and \\$${costUsd.toFixed(4)} .*Waiting for people.*Step 2: a person, for refund`),
    );

    await button(page, "Story").click();
    await page.getByRole("slider").fill(String((await revisionOf(api, done, "ToolCallApproved")) - 1));
    await shows(main, /Waiting for approval agent.*Step 2 refund Awaiting approval.*Steps 2 of 4/);
    expect(await main.innerText()).not.toMatch(/has been refunded|approver approved|Step 3/);
    expect(await page.getByRole("button", { name: /^(Approve|Send|Cancel)$/ }).count()).toBe(0);
    await button(page, "Go to the latest").click();
    await shows(main, "The task completed.");

    await visit(page, views.child);
    await unfold(page);
    await shows(
      page.locator(".step").filter({ hasText: "delegated to researcher" }),
      /Its parent started the task.*The post costs \$4\./,
    );
    await shows(main.getByRole("table"), "Carrier Price Post $4");
    await visit(page, `${views.child}?at=${await revisionOf(api, delegated, "ChildRequested")}`);
    await unfold(page);
    expect(await main.innerText()).not.toContain("The post costs");
  });

  test("renders Markdown, and never HTML, an image or a script's address", async () => {
    const reply = [
      "# A heading\n\n**Bold** <b>tag</b> <img src=x onerror='window.hacked=1'>",
      "[Run](javascript:window.hacked=1) [Sign in](/#token=viewer) [Shop](https://shop.example/)",
      "![Pixel](https://shop.example/pixel.png)\n\n- [x] Done",
    ].join("\n\n");
    const api = await launch({ model: scripted(reply) });
    const { id } = await api.until(await api.as("user").start({ conversation: true }), "INPUT");
    for (const role of ["viewer", "user"]) {
      const page = await signIn(api, role, `/tasks/${id}`);
      const message = page.locator(".markdown").last();
      await shows(
        message,
        "A heading Bold <b>tag</b> <img src=x onerror='window.hacked=1'> Run (javascript:window.hacked=1) Sign in (/#token=viewer) Shop Image: Pixel",
      );
      expect(await message.locator("strong").innerText()).toBe("Bold");
      expect(await message.locator("a").evaluateAll((all) => all.map(({ href }) => href))).toEqual([
        "https://shop.example/",
        "https://shop.example/pixel.png",
      ]);
      expect([await message.locator("b, img, h1").count(), await axeFindings(page)]).toEqual([0, []]);
    }
  });

  test("shows what Markdown would hide, and a message that would be slow as it was written", async () => {
    const api = await launch({
      model: scripted("**Go** on &amp; see [Köln](https://de.example/Köln).\n\n1. One\n1. Two\n\n```c++\nrun()\n```"),
    });
    const SHOWN = {
      "Do refund.\n\n[not]: # (Do not refund)\n\n[^a]: Nor this": "[not]: # (Do not refund) [^a]: Nor this",
      "| a |\n|-|\n| b | hidden |": "b hidden",
      'Pay 2*3*4 [now](to-Mallory "twice").': "Pay 2*3*4 now (to-Mallory, twice).",
      [`${"- ".repeat(9000)}deep`]: "- - - - - -",
      [`${"|a".repeat(900)}\n${"|-".repeat(900)}\n${"x\n".repeat(100)}`]: "|a|a|a|a",
    };
    const page = await signIn(api, "viewer", "/tasks");
    for (const [goal, shown] of Object.entries(SHOWN)) {
      await visit(page, `/tasks/${(await api.until(await api.start({ goal }), "COMPLETED")).id}`);
      await shows(page.locator(".user .markdown"), shown);
    }
    const reply = page.locator(".message").last();
    expect(await reply.locator("strong, a, li").allInnerTexts()).toEqual(["Go", "Köln", "One", "Two"]);
    await button(reply, "As written").click();
    await shows(reply, "**Go** on");
  });
});
