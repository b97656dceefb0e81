import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { authorizationServer } from "../../support/authorization-server.ts";
import { axeFindings, browse, CHROMIUM } from "../../support/browser.ts";
import { credentialNames, guardedMcp } from "../../support/credentials.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

test.runIf(CHROMIUM)("the inbox takes a missing credential, and its link leads through a consent", async () => {
  const authority = await authorizationServer();
  const mcp = await guardedMcp({ ...authority, listsOpenly: true });
  const api = await launch({
    model: scripted(asks("crm", "notes__whoami"), "Done."),
    tools: { crm: { run: (_input, { credential }) => credential("crm") } },
    mcpServers: { notes: { url: mcp.url } },
    agent: { tools: ["crm", "notes.*"] },
  });
  const id = await api.start({ tenant: "acme", subject: "ana" });
  await api.until(id, "CREDENTIAL");
  const { page, trouble } = await browse(`${api.url}/inbox#token=operator`);
  await page.getByRole("button", { name: "Set it" }).click();
  await page.getByLabel("Value").fill("sk-typed-by-hand");
  expect([...trouble, ...(await axeFindings(page))]).toEqual([]);
  expect(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).not.toContain("sk-typed");
  await page.getByRole("button", { name: "Set", exact: true }).click();
  await api.untilCall(id, "SUCCEEDED");

  // The authorization server's pages name a font on the web.
  await page.context().route(
    ({ hostname }) => hostname !== "127.0.0.1",
    (route) => route.abort(),
  );
  const opening = page.context().waitForEvent("page");
  await page.getByRole("link", { name: "Sign in to notes" }).click();
  const tab = await opening;
  await tab.getByPlaceholder("Enter any login").fill("ana@notes");
  await tab.getByPlaceholder("and password").fill("any");
  await tab.getByRole("button", { name: "Sign-in" }).click();
  await tab.getByRole("button", { name: "Continue" }).click();
  await tab.getByText("Perdure can now use the MCP server notes").waitFor();
  await api.until(id, "COMPLETED");

  await page.goto(`${api.url}/credentials?tenant=acme&subject=ana`);
  await page.getByRole("row").filter({ hasText: "mcp:notes" }).getByRole("button", { name: "Remove" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Remove" }).click();
  await expect.poll(() => credentialNames(api, { tenant: "acme", subject: "ana" })).toEqual(["crm"]);
});
