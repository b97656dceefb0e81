import { describe, expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { CHROMIUM, sharedBrowser } from "../../support/browser.ts";
import {
  button,
  downloaded,
  faultsOnScreens,
  inDialog,
  openDialog,
  shows,
  signingIn,
  tray,
  visit,
} from "../../support/scenes/console.ts";
import { first, memoryTexts, remember, travelDesk } from "../../support/tenants.ts";

describe.runIf(CHROMIUM)("tenants and end users in the console", { timeout: 120_000 }, () => {
  const signIn = signingIn(sharedBrowser());

  test("an end user confirms a call, corrects a memory, exports their data, and erases it once no hold stands", async () => {
    const api = await launch(travelDesk({ notifications: {} }));
    const [ana, staff] = [api.as("acme-ana"), api.as("acme-admin")];
    const id = await ana.start({ goal: "Lisbon please" });
    await remember(staff, { subject: "bob", text: "Bob rides." });
    await api.until(id, "APPROVAL");
    const page = await signIn(api, "acme-ana", `/tasks/${id}`);
    const main = page.getByRole("main");
    await shows(main, /Waiting for your confirmation: Book/);
    expect(await faultsOnScreens(page, "own-task", true)).toEqual([]);

    await visit(page, "/me");
    await shows(main, /Waiting for your confirmation: Book.*Lisbon flies\./);
    expect(await main.innerText()).not.toMatch(/refund|Bob|staffonly/i);
    expect(await faultsOnScreens(page, "me", true)).toEqual([]);
    await inDialog(page, "Confirm");
    await expect.poll(async () => (await api.calls(id)).at(-2).status).toBe("SUCCEEDED");
    await inDialog(page, "Correct", { Text: "Goes by train." });
    expect(await memoryTexts(ana)).toEqual(["Goes by train."]);
    expect((await downloaded(page, "Export my data")).text).toContain("Lisbon please");

    await staff.query('mutation { placeLegalHold(subject: "ana", reason: "Case 12") }');
    const dialog = await openDialog(page, "Erase my data", { "to go on": "erase" });
    await button(dialog, "Erase for good").click();
    await shows(dialog, /must be kept for legal reasons/);
    await staff.query('mutation { releaseLegalHold(subject: "ana") }');
    await button(dialog, "Erase for good").click();
    await shows(main, /Nothing is remembered about you/);
    await expect.poll(() => api.fields(id, "erased goal")).toEqual({ erased: true, goal: null });
  });

  test("a token that spans tenants switches among them, acts in the chosen one, sets limits and erases", async () => {
    const api = await launch(travelDesk({ notifications: {}, tenants: { default: { spend: { day: { usd: 5 } } } } }));
    for (const tenant of ["acme", "globex"])
      await api.until(await api.start({ tenant, goal: `${tenant}-chat` }), "COMPLETED");
    const page = await signIn(api, "admin", "/tasks");
    const main = page.getByRole("main");
    await shows(main, /globex-chat.*acme-chat/);
    expect(await faultsOnScreens(page, "tasks-of-all", true)).toEqual([]);

    await Promise.all([page.waitForEvent("load"), page.getByLabel("Tenant").selectOption("acme")]);
    await shows(main, /acme-chat/);
    expect(await main.innerText()).not.toContain("globex");
    await inDialog(page, "Start a task", { Goal: "Another chat" });
    expect(await first(api.as("acme-viewer"), "{ tasks { totalCount } }")).toEqual({ totalCount: 2 });

    await Promise.all([page.waitForEvent("load"), page.getByLabel("Tenant").selectOption("")]);
    await visit(page, "/tenants");
    expect(await faultsOnScreens(page, "tenants", true)).toEqual([]);
    const row = (name) => page.getByRole("row").filter({ hasText: name });
    await inDialog(page, "Limits", { "Tasks at once": "3" }, row("acme"));
    expect((await first(api, "{ tenants { nodes { concurrency } } }")).nodes).toEqual([
      { concurrency: 3 },
      { concurrency: null },
    ]);
    await inDialog(page, "Erase", { "The name again": "globex" }, row("globex"));
    await shows(tray(page), /1 task/i);
    await row("globex").waitFor({ state: "detached" });

    const own = await signIn(api, "acme-admin", "/tasks");
    await shows(own.getByRole("main"), /acme-chat/);
    expect(await own.getByRole("combobox", { name: "Tenant" }).count()).toBe(0);
  });
});
