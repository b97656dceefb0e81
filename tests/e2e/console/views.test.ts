import { describe, expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { archiving } from "../../support/archive.ts";
import { refunding } from "../../support/audit.ts";
import { axeFindings, CHROMIUM, sharedBrowser } from "../../support/browser.ts";
import { perdure } from "../../support/process.ts";
import { inDialog } from "../../support/scenes/console.ts";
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
    expect([...trouble, ...(await axeFindings(page))]).toEqual([]);
  });

  test("the audit view shows the archive and the retention, and an admin archives from it", async () => {
    const api = await archiving({ model: scripted("Done."), audit: { keep: "7y" } });
    const { id } = await api.until(await api.start(), "COMPLETED");
    api.pass("31d");
    const { page, trouble } = await browse(`${api.url}/audit#token=admin`);
    await page.getByText("7y", { exact: true }).waitFor();
    await inDialog(page, "Archive now");
    await page.getByText("5 events in 1 segment").waitFor();
    await page.goto(`${api.url}/tasks/${id}`);
    await page.getByText("Archived", { exact: true }).waitFor();
    expect(trouble).toEqual([]);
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
    expect(await axeFindings(page)).toEqual([]);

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
      expect(await page.getByRole("navigation").getByRole("link").count()).toBe({ user: 2, operator: 9 }[role] ?? 8);
      await page.getByRole("button", { name: "Sign out" }).click();
    }
    expect(trouble).toEqual([]);
  });
});
