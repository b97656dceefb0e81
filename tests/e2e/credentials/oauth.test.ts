import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { dumpOf } from "../../support/audit.ts";
import { authorizationServer, consent, consentOn, pageBehind } from "../../support/authorization-server.ts";
import { credentialNames, guardedMcp, requestsOf } from "../../support/credentials.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { tenantTokens } from "../../support/tenants.ts";

async function scene({ server = {}, listsOpenly = false, clients, ...more } = {}) {
  const authority = await authorizationServer({ clients });
  const mcp = await guardedMcp({ ...authority, listsOpenly });
  const parts = {
    model: scripted(asks("notes__whoami"), "Done."),
    mcpServers: { notes: { url: mcp.url, ...server } },
    agent: { tools: ["notes.*"] },
    auth: tenantTokens("acme"),
    ...more,
  };
  return { authority, mcp, parts };
}

async function linkOf(api, id) {
  await api.until(id, "CREDENTIAL");
  return (await requestsOf(api, id))[0].link;
}

async function resultOf(api, id) {
  await api.until(id, "COMPLETED");
  return (await api.calls(id))[0].result;
}

test("a task waits with a link, goes on after a consent that follows a restart, and has its tokens refreshed", async () => {
  const { authority, mcp, parts } = await scene();
  const before = await launch(parts);
  const id = await before.as("acme-ana").start();
  await before.until(id, "CREDENTIAL");
  expect(await before.task(id)).toMatchObject({
    stateBar: expect.stringContaining("Status: Waiting for consent to the MCP server notes"),
  });
  expect(await requestsOf(before.as("acme-viewer"), id)).toEqual([{ name: "mcp:notes", server: "notes", link: null }]);
  const [{ link }] = await requestsOf(before.as("acme-ana"), id);
  const page = await pageBehind(link);
  await before.app.stop();

  const api = await launch(parts, before.stores, { port: Number(new URL(before.url).port) });
  authority.tokenSeconds = 1;
  const callback = await consentOn(page, "ana@notes");
  expect(await (await fetch(callback)).text()).toContain("Perdure can now use the MCP server notes");
  expect(await resultOf(api, id)).toBe("ana@notes with [secret]");
  expect([(await fetch(callback)).status, (await fetch(link)).status]).toEqual([409, 409]);

  // Two processes meet the expired token together. A second use of the refresh token would revoke the consent.
  const other = await launch(parts, before.stores);
  await expect.poll(() => authority.accountOf(authority.secrets.at(-2))).toBeUndefined();
  authority.tokenSeconds = 3600;
  const ids = await Promise.all([api, other, api, other].map((each) => each.as("acme-ana").start()));
  for (const each of ids) expect(await resultOf(api, each)).toBe("ana@notes with [secret]");
  expect(mcp.calls.at(-1).token).not.toBe(mcp.calls[0].token);

  // The server refuses a token that has not expired yet.
  const refreshes = authority.grants.length;
  await authority.dropToken(mcp.calls.at(-1).token);
  expect(await resultOf(api, await api.as("acme-ana").start())).toBe("ana@notes with [secret]");
  expect(authority.grants.slice(refreshes)).toEqual(["refresh_token"]);
  expect(mcp.calls).toHaveLength(6);

  const stored = (await dumpOf(api.stores)) + JSON.stringify(api.logged);
  for (const secret of authority.secrets) expect(stored).not.toContain(secret);
});

test("one person's consent serves no other, outlives an outage, and is asked for again once it is revoked", async () => {
  const { authority, mcp, parts } = await scene({ listsOpenly: true });
  const api = await launch(parts);
  const shared = await api.start({ tenant: "acme" });
  await consent(await linkOf(api, shared), "office@notes");
  expect(await resultOf(api, shared)).toBe("office@notes with [secret]");

  const bobs = await api.as("acme-bob").start();
  const link = await linkOf(api, bobs);
  expect(await pageBehind(link)).toBe(await pageBehind(link));
  const refused = await fetch(`${api.url}/oauth/callback?error=access_denied`);
  expect([refused.status, await refused.text()]).toEqual([400, expect.stringContaining("access_denied")]);
  expect((await fetch(link.slice(0, -3))).status).toBe(404);
  await consent(link, "bob@notes");
  expect(await resultOf(api, bobs)).toBe("bob@notes with [secret]");
  expect(await credentialNames(api.as("acme-bob"))).toEqual(["mcp:notes"]);

  await authority.dropToken(mcp.calls.at(-1).token);
  authority.isAway = true;
  const delayed = await api.as("acme-bob").start();
  await expect.poll(async () => (await api.task(delayed)).error).toContain("Cannot refresh the token");
  authority.isAway = false;
  expect(await resultOf(api, delayed)).toBe("bob@notes with [secret]");

  await authority.revokeConsent(mcp.calls.at(-1).token);
  const again = await api.as("acme-bob").start();
  const next = await linkOf(api, again);
  expect(await credentialNames(api.as("acme-bob"))).toEqual([]);
  await consent(next, "robert@notes");
  expect(await resultOf(api, again)).toBe("robert@notes with [secret]");
});

test("a registered client asks once for a whole tenant, at the address in the config, and a typo there costs no consent", async () => {
  const client = {
    client_id: "perdure",
    client_secret: "the client's own secret",
    redirect_uris: ["https://agents.example/oauth/callback"],
  };
  const oauth = { per: "tenant", clientId: client.client_id, clientSecret: client.client_secret };
  const { authority, mcp, parts } = await scene({
    clients: [{ ...client, grant_types: ["authorization_code", "refresh_token"] }],
    server: { oauth },
  });
  const config = (notes = {}) => ({
    ...parts,
    server: { url: "https://agents.example/" },
    mcpServers: { notes: { url: mcp.url, oauth, ...notes } },
  });
  const api = await launch(config());
  const behindProxy = (address) => String(address).replace("https://agents.example", api.url);
  const [anas, bobs] = await Promise.all([api.as("acme-ana").start(), api.as("acme-bob").start()]);
  const link = await linkOf(api.as("acme-operator"), anas);
  expect(link).toMatch(/^https:\/\/agents\.example\/oauth\/start\?ticket=/);
  expect(await requestsOf(api.as("acme-ana"), anas)).toMatchObject([{ link: null }]);
  await fetch(behindProxy(await consentOn(await pageBehind(behindProxy(link)), "office@notes")));
  for (const id of [anas, bobs]) expect(await resultOf(api, id)).toBe("office@notes with [secret]");

  await authority.dropToken(mcp.calls.at(-1).token);
  await api.reload(config({ oauth: { ...oauth, clientSecret: "a mistyped secret" } }));
  const delayed = await api.as("acme-ana").start();
  await expect.poll(async () => (await api.task(delayed)).error).toContain("Cannot refresh the token");
  await api.cancel(delayed);
  await api.reload(config({ url: `${mcp.url}x` }));
  const id = await api.as("acme-ana").start();
  await api.until(id, "CREDENTIAL");
  await api.reload(config());
  await api.resume(id);
  expect(await resultOf(api, id)).toBe("office@notes with [secret]");
});
