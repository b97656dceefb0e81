import { describe, expect, test } from "vitest";
import { launch, TOKENS } from "../../support/app.ts";
import { erase, refunded, refunding } from "../../support/audit.ts";
import { axeFindings, CHROMIUM, sharedBrowser } from "../../support/browser.ts";
import { remember } from "../../support/memory.ts";
import { button, downloaded, openDialog, shows, signingIn, tray } from "../../support/scenes/console.ts";
import { scripted } from "../../support/scripted-model.ts";

describe.runIf(CHROMIUM)("what the console shows, and to whom", { timeout: 120_000 }, () => {
  const signIn = signingIn(sharedBrowser());

  test("after Back, the filter and the rows are of one user, and a history is never under another's name", async () => {
    const api = await launch({ model: scripted("Done."), agent: { memory: true } });
    await remember(api, [
      { subject: "ann", key: "town", text: "Lives in Leeds." },
      { subject: "50%25", key: "town", text: "Lives in York." },
    ]);
    const page = await signIn(api, "auditor", "/memory");
    const [field, main] = [page.getByLabel("Subject", { exact: true }), page.getByRole("main")];
    for (const [name, town] of [
      ["ann", "Leeds"],
      ["50%25", "York"],
    ]) {
      await field.fill(name);
      await field.press("Enter");
      await shows(main, town);
    }
    await page.goBack();
    await shows(main, "Leeds");
    expect(await field.inputValue()).toBe("ann");

    await page.getByRole("link", { name: "History" }).click();
    await shows(main, /Subject ann .*Leeds/);
    await page.goBack();
    await field.fill("50%25");
    await field.press("Enter");
    await shows(main, "York");
    expect(await main.innerText()).not.toContain("Leeds");
  });

  test("a sign-in in a second tab stops the first, which never approves under the other name", async () => {
    const api = await launch(refunding());
    const { id } = await api.until(await api.start(), "APPROVAL");
    const first = await signIn(api, "approver", "/inbox");
    await openDialog(first, "Approve", { Comment: "Mine alone." });
    const [second] = await Promise.all([
      first.waitForEvent("popup"),
      first.evaluate('void open("/inbox#token=second")'),
    ]);
    await button(second, "Sign in as second").click();

    await first.getByRole("heading", { name: "The sign-in has changed" }).waitFor();
    expect(await first.getByRole("button").allInnerTexts()).toEqual(["Continue"]);
    expect(await axeFindings(first)).toEqual([]);
    await button(first, "Continue").click();
    await shows(first.getByRole("banner"), "second");
    const dialog = await openDialog(first, "Approve");
    await button(dialog, "Approve").click();
    await api.until(id, "COMPLETED");
    expect((await api.calls(id))[0].approvals).toMatchObject([{ actor: "second", comment: null }]);
  });

  test("a token that expires asks for a sign-in, and the draft is there afterwards", async () => {
    const parts = { model: scripted("Go on.") };
    const api = await launch(parts);
    const { id } = await api.until(await api.start({ conversation: true }), "INPUT");
    const page = await signIn(api, "operator", `/tasks/${id}`);
    await page.getByRole("textbox").fill("Half a thought");
    const tokens = TOKENS.map((grant) => (grant.token === "operator" ? { ...grant, token: "renewed" } : grant));
    await api.reload({ ...parts, auth: { tokens } });
    await api.start();

    await page.getByText("Your token is not accepted.").waitFor();
    expect(await page.getByText(/Reconnecting|Go on\./).count()).toBe(0);
    await page.getByLabel("Token").fill("renewed");
    await page.keyboard.press("Enter");
    await expect.poll(() => page.getByLabel("Message").inputValue()).toBe("Half a thought");
    expect(await page.evaluate("JSON.stringify(sessionStorage)")).not.toContain("renewed");
  });

  test("a colleague's erasure takes the text out of open dialogs, drafts, past revisions and Back", async () => {
    const api = await launch(refunding());
    const { id } = await api.until(await api.start({ subject: "ann", goal: "Refund the kettle." }), "APPROVAL");
    const [deciding, inThePast, elsewhere] = [
      await signIn(api, "approver", "/inbox"),
      await signIn(api, "viewer", `/tasks/${id}?at=3`),
      await signIn(api, "auditor", `/tasks/${id}`),
    ];
    await openDialog(deciding, "Deny", { Comment: "The kettle is fine." });
    await elsewhere.getByRole("link", { name: "Triggers" }).click();
    await erase(api, "ann");

    await shows(tray(deciding), "Deny refund: Not done. The task has been erased.");
    for (const page of [deciding, inThePast])
      await expect
        .poll(() => page.evaluate("document.body.textContent + JSON.stringify(sessionStorage)"))
        .not.toContain("kettle");
    await elsewhere.route("**/graphql", () => {});
    await elsewhere.goBack();
    await elsewhere.getByText("Loading…").waitFor();
    expect(await elsewhere.getByText("kettle").count()).toBe(0);
  });

  test("the notice that the server is away stays in view", async () => {
    const api = await launch({ model: scripted("A line.\n\n".repeat(200)) });
    const page = await signIn(api, "viewer", `/tasks/${(await api.until(await api.start(), "COMPLETED")).id}`);
    await page.getByText("The task completed.").scrollIntoViewIfNeeded();
    await api.app.stop();
    const { y } = await page.getByText("Reconnecting.").boundingBox();
    expect([await page.evaluate("scrollY > 1000"), y >= 0 && y < 100]).toEqual([true, true]);
  });

  test("an old link does not replace a good token", async () => {
    const api = await launch({ model: scripted("Done.") });
    const page = await signIn(api, "approver", "/tasks");
    for (const [token, heading] of [
      ["withdrawn", "This link's token is not accepted"],
      ["viewer", "This link signs in with another token"],
    ]) {
      await page.goto(`/inbox#token=${token}`);
      await page.getByRole("heading", { name: heading }).waitFor();
      expect(await axeFindings(page)).toEqual([]);
      await button(page, "Stay approver").click();
      await page.reload();
      await shows(page.getByRole("banner"), "approver");
    }
  });

  test("viewers, approvers and auditors can choose among the agents", async () => {
    const api = await launch({ model: scripted("Done."), agents: { other: { instructions: "Help." } } });
    for (const role of ["viewer", "approver", "auditor"]) {
      const page = await signIn(api, role, role === "auditor" ? "/memory" : "/tasks");
      expect((await page.getByLabel("Agent").getByRole("option").allInnerTexts()).slice(-2)).toEqual([
        "agent",
        "other",
      ]);
      expect(await page.getByRole("alert").count()).toBe(0);
    }
  });

  test("an export has the filters that were typed, under its own file name", async () => {
    const api = await launch(refunding());
    const [ann] = await Promise.all(["ann", "bob"].map((subject) => refunded(api, { subject })));
    const page = await signIn(api, "auditor", "/audit");
    await page.getByLabel("Subject", { exact: true }).fill("ann");
    const { name, text } = await downloaded(page, "Export CSV");
    expect([name, ...text.trim().split("\n").slice(1)]).toEqual(["perdure-calls.csv", expect.stringContaining(ann.id)]);
    await expect.poll(() => page.getByRole("link", { name: "refund" }).count()).toBe(1);
    expect(page.url()).toContain("subject=ann");
  });
});
