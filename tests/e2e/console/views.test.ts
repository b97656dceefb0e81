import { describe, expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { refunding } from "../../support/audit.ts";
import { CHROMIUM, seriousViolations, sharedBrowser } from "../../support/browser.ts";
import { perdure } from "../../support/process.ts";
import { busyServer, inDialog, SCREENS, visit } from "../../support/scenes/console.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

describe.runIf(CHROMIUM)("the console", { timeout: 240_000 }, () => {
  const browse = sharedBrowser();

  test("the inbox and the command say why a call may have been made already", async () => {
    const model = scripted(asks("pay"), "no JSON", asks("pay"), "{}");
    const api = await launch({ model, tools: { pay: { run: () => "Paid." } }, agent: { result: { type: "object" } } });
    const run = perdure(["run", "agent", "Pay.", "--url", api.url], {
      cwd: scratchFolder(),
      env: { PERDURE_TOKEN: "admin" },
    });
    const [caution] = await run.printed(/The same call was made before, as \S+\.1\.0\./);
    const { page, trouble } = await browse(`${api.url}/inbox#token=admin`);
    await page.getByText(caution).first().waitFor();
    expect([...trouble, ...(await seriousViolations(page))]).toEqual([]);
  });

  test("on a phone, the inbox settles all four kinds of wait; memory is corrected; a subject and a task are erased", async () => {
    const { api, waiting, asking, doubted, spent, done, views } = await busyServer();
    const { page, trouble } = await browse(`${api.url}/inbox#token=admin`, SCREENS.narrow);
    await inDialog(page, "Edit", { Arguments: '{"order": "1182", "amount": 10}' });
    await page.getByLabel("What happened").selectOption("SUCCEEDED");
    await page.getByRole("button", { name: "Resolve" }).click();
    await page.getByLabel("Answer").fill("Redirect it.");
    await page.getByRole("button", { name: "Send" }).click();
    await page.getByRole("button", { name: "Raise the budget" }).click();
    for (const id of [waiting, asking, doubted]) await api.until(id, "COMPLETED");
    expect((await api.calls(waiting)).at(-1).arguments.amount).toBe(10);
    await expect.poll(async () => (await api.task(spent)).usage.steps).toBe(8);

    await visit(page, views.memory);
    await inDialog(
      page,
      "Correct",
      { Text: "Prefers letters." },
      page.getByRole("row").filter({ hasText: "Prefers email." }),
    );
    await inDialog(page, "Forget", {}, page.getByRole("row").filter({ hasText: "Leeds" }));
    await page.getByText("Prefers letters.").waitFor();
    await page.getByRole("button", { name: "History" }).click();
    await page.getByText("Prefers a call.").waitFor();
    expect(await page.getByText("Leeds").count()).toBe(0);

    await visit(page, "/audit");
    await inDialog(page, "Erase a subject", { "Subject's name": "customer-1", "The name again": "customer-1" });
    await page.getByText("Receipt").waitFor();
    const own = await api.start({ goal: "Nobody's work." });
    await visit(page, `/tasks/${own}`);
    await inDialog(page, "Erase", {});
    await page.getByRole("heading", { name: "(erased)" }).waitFor();
    expect([(await api.task(done)).goal, (await api.task(own)).goal, trouble]).toEqual([null, null, []]);
  });

  test("a token signs in by keyboard, and is offered only what its role allows", async () => {
    const api = await launch(refunding());
    const { id } = await api.until(await api.as("user").start(), "APPROVAL");
    const { page, trouble } = await browse(`${api.url}/tasks/${id}`);
    const signIn = (token) =>
      page
        .getByLabel("Token")
        .fill(token)
        .then(() => page.keyboard.press("Enter"));
    await signIn("wrong");
    await page.getByRole("alert").waitFor();
    expect(await seriousViolations(page)).toEqual([]);

    const OFFERED = {
      viewer: [],
      approver: ["Approve", "Edit", "Deny"],
      operator: ["Pause", "Cancel", "Fork", "Send"],
      user: ["Cancel", "Send"],
    };
    const actions = page.getByRole("button", { name: new RegExp(`^(${Object.values(OFFERED).flat().join("|")})$`) });
    for (const [role, offered] of Object.entries(OFFERED)) {
      await signIn(role);
      await page
        .getByText(role === "user" ? "Do the work." : "Waiting for approval: refund")
        .first()
        .waitFor();
      await expect.poll(() => actions.allInnerTexts(), { message: role }).toEqual(offered);
      expect(await page.getByRole("navigation").getByRole("link").count()).toBe({ user: 1, operator: 7 }[role] ?? 6);
      await page.getByRole("button", { name: "Sign out" }).click();
    }
    expect(trouble).toEqual([]);
  });
});
