import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { refunded, refunding } from "../../support/audit.ts";
import { axeFindings, CHROMIUM, sharedBrowser } from "../../support/browser.ts";
import { command } from "../../support/command.ts";
import { EDITS } from "../../support/damage.ts";
import { editable } from "../../support/damaged-app.ts";
import { revisionOf } from "../../support/forks.ts";
import { remember } from "../../support/memory.ts";
import { button, card, downloaded, shows, signingIn, visit } from "../../support/scenes/console.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { asks, repliesIn, scripted } from "../../support/scripted-model.ts";

describe.runIf(CHROMIUM)("evidence and comparison in the console", { timeout: 120_000 }, () => {
  const signIn = signingIn(sharedBrowser());

  test("a damaged task is listed, opens up to its damage, and can be verified", async () => {
    const { api, edit } = await editable(refunding());
    const { id } = await refunded(api, { goal: "Refund 7." });
    const revision = await revisionOf(api, id, "ToolCallSucceeded");
    await edit(`perdure.task-${id}`, revision, EDITS.header);
    const page = await signIn(api, "auditor", `/tasks/${id}`);

    await page.getByRole("heading", { name: "This task is damaged" }).waitFor();
    await shows(page.getByRole("main"), /Refund 7\..*Step 1 refund Running approver approved/);
    await button(page, "Verify").click();
    await shows(card(page, "Evidence"), new RegExp(`Not intact.*revision ${revision}`));
    expect(await axeFindings(page)).toEqual([]);
    await visit(page, "/tasks");
    await page.getByRole("link", { name: id.slice(0, 8) }).click();
    await button(page, "Verify").waitFor();
  });

  test("a bundle comes with its keys and a command that checks it, and each file is named for its task", async () => {
    const api = await launch(refunding());
    const { id } = await refunded(api, {});
    const page = await signIn(api, "auditor", `/tasks/${id}`);
    expect((await downloaded(page, "Export a report")).name).toBe(`perdure-report-${id}.html`);

    const folder = scratchFolder();
    const saved = [];
    page.on("download", (file) => saved.push(file.saveAs(join(folder, file.suggestedFilename()))));
    await button(page, "Export a bundle").click();
    const shown = await card(page, "Evidence").locator("pre").innerText();
    await expect.poll(() => saved.length).toBe(2);
    await Promise.all(saved);
    const args = shown
      .split(" ")
      .slice(1)
      .map((word) => (word.includes(id) ? join(folder, word) : word));
    expect((await command(args)).stdout).toContain(`Intact: task ${id}`);
  });

  test("an evaluation shows its suite, change and messages, and a regressed case opens a passing baseline beside the failing run", async () => {
    let baselines = 0;
    const reply = ({ messages }) =>
      messages[0].content.includes("Be brief.") || baselines++ === 0 ? "No." : "Hello there.";
    const api = await launch({ model: scripted(reply) });
    const suite = join(scratchFolder(), "greetings.json");
    writeFileSync(
      suite,
      JSON.stringify({ agent: "agent", cases: [{ name: "greets", goal: "Hi.", expect: { reply: "Hello" } }] }),
    );
    await command([
      "eval",
      suite,
      "--instructions",
      "Be brief.",
      "--runs",
      "2",
      "--concurrency",
      "1",
      "--url",
      api.url,
      "--token",
      "admin",
    ]);
    const page = await signIn(api, "viewer", "/compare");

    await shows(
      card(page, "Evaluation"),
      /Suite greetings.json New instructions Be brief\..*greets Reply: its reply does not match Hello Regressed/,
    );
    await page.getByRole("link", { name: "greets" }).click();
    await shows(page.locator(".pair"), /First .*Outcome Hello there\. Second .*Outcome No\./);
  });

  test("Compare takes short ids, opens at the first difference, and pages back from it", async () => {
    const turn = (request) => {
      const step = repliesIn(request) + 1;
      return step > 30 ? "Done." : asks(["look", { n: step === 25 ? request.messages[1].content[0] : step }]);
    };
    const api = await launch({
      model: scripted(turn),
      tools: { look: { effect: "read", input: { type: "object" }, run: ({ n }) => n } },
    });
    const [a, b] = await Promise.all(
      ["A.", "B."].map(async (goal) => (await api.until(await api.start({ goal }), "COMPLETED")).id),
    );
    const page = await signIn(api, "viewer", `/compare?a=${a.slice(0, 8)}&b=${b.slice(0, 8).toUpperCase()}`);
    const firstStep = page.getByRole("heading", { name: /^Step/ }).first();

    await shows(firstStep, "Step 25");
    await button(page, "Earlier steps").click();
    await shows(firstStep, "Step 5");
    await button(page, "Earlier steps").click();
    await shows(firstStep, /Step 1$/);
    await button(page, "First difference").click();
    await shows(firstStep, "Step 25");
  });

  test("a memory's history pages both ways", async () => {
    const api = await launch({ model: scripted("Done."), agent: { memory: true } });
    const versions = await remember(
      api,
      times(45, (n) => ({ key: "count", text: `Has ${n + 1} cats.` })),
    );
    const page = await signIn(api, "auditor", `/memory/${versions.at(-1).id}`);
    for (const [move, top] of [
      ["Next page", 25],
      ["Next page", 5],
      ["Previous page", 25],
      ["Previous page", 45],
    ]) {
      await button(page, move).click();
      await shows(page.locator("tbody tr").first(), `Has ${top} cats.`);
    }
    expect(await button(page, "Previous page").isDisabled()).toBe(true);
  });

  test("a subject can be looked up and exported, and one under a hold cannot be erased or forgotten", async () => {
    const api = await launch(refunding({ agent: { memory: true } }));
    await refunded(api, { subject: "customer-1" });
    await remember(api, "Lives in Leeds.");
    await api.query('mutation { placeLegalHold(subject: "customer-1", reason: "A case.") }');
    const page = await signIn(api, "admin", "/subjects?name=nobody");
    await page.getByText("Nothing is held about nobody.").waitFor();

    await page.getByLabel("Subject's name").fill("customer-1");
    await button(page, "Look up").click();
    await shows(card(page, "customer-1"), /A legal hold keeps .* Tasks 1 Tool calls 1 call/);
    expect(await button(page, "Erase").count()).toBe(0);
    expect(await downloaded(page, "Export")).toEqual({
      name: "perdure-subject.jsonl",
      text: expect.stringContaining("Lives in Leeds."),
    });
    await page.getByRole("link", { name: "of agent" }).click();
    await shows(page.getByRole("row").filter({ hasText: "Leeds" }), "Correct Under a legal hold");
  });

  test("an unknown address or a bad filter gets a page that says what is wrong", async () => {
    const api = await launch({ model: scripted("Done.") });
    const { id } = await api.until(await api.start(), "COMPLETED");
    const page = await signIn(api, "admin", "/tasks");
    const PAGES = {
      "/no/such/page": "There is no such page.",
      "/tasks/%E0%A4%A": "Not found",
      "/tasks/nothing": "There is no task nothing.",
      "/calls/nothing": "There is no tool call nothing.",
      "/memory/nothing": "There is no such memory.",
      "/tasks?status=bogus": "“bogus” is not a value of the filter Status, which takes one of: Queued,",
      "/tasks?status=completed": "Do the work.",
      "/tasks?after=junk": "This address cannot be shown.",
      "/audit?since=2031-02-30": "takes a date such as",
      "/audit?field=order": "takes a text such as order=1182",
      "/memory?agent=gone": "is not a value of the filter Agent",
      "/overview?days=constructor": "is not a value of the filter Period",
      "/compare?a=x&b=y": "There is no task",
      [`/tasks/${id}?at=999`]: "The task has the revisions 0 to",
      [`/tasks/${id}?view=toString`]: "A task has no such view.",
    };
    for (const [path, text] of Object.entries(PAGES)) {
      await visit(page, path);
      await shows(page.getByRole("main"), text);
      expect(await page.getByRole("main").innerText(), path).not.toMatch(/Variable|\$filter/);
    }
    expect((await page.goto("/no/such/page")).status()).toBe(404);
  });
});
