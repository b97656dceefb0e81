import { generateKeyPairSync } from "node:crypto";
import Provider from "oidc-provider";
import { listening } from "./credentials.ts";

const key = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ format: "jwk" });

/** A real OAuth server on loopback. It rotates refresh tokens, and revokes the consent if one is used twice. */
export async function authorizationServer({ clients = [] } = {}) {
  const server = { tokenSeconds: 3600, isAway: false, grants: [], secrets: [] };
  const issuer = await listening((request, response) =>
    server.isAway ? request.destroy() : handle(request, response),
  );
  const provider = new Provider(issuer, {
    clients,
    jwks: { keys: [key] },
    cookies: { keys: ["for tests"] },
    scopes: ["openid", "notes"],
    clientDefaults: { id_token_signed_response_alg: "ES256" },
    findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    issueRefreshToken: () => true,
    expiresWithSession: () => false,
    rotateRefreshToken: true,
    clockTolerance: 0,
    ttl: { AccessToken: () => server.tokenSeconds, RefreshToken: 3600, Interaction: 3600, Session: 3600, Grant: 3600 },
    features: {
      registration: { enabled: clients.length === 0 },
      resourceIndicators: { getResourceServerInfo: () => ({ scope: "notes" }), useGrantedResource: () => true },
    },
  });
  provider.on("grant.success", ({ oidc, body }) => {
    server.grants.push(oidc.params.grant_type);
    server.secrets.push(body.access_token, body.refresh_token);
  });
  const handle = provider.callback();
  return Object.assign(server, {
    issuer,
    accountOf: async (token) => (await provider.AccessToken.find(token))?.accountId,
    /** As if the token had expired early. */
    dropToken: async (token) => (await provider.AccessToken.find(token)).destroy(),
    revokeConsent: async (token) => {
      const found = await provider.AccessToken.find(token);
      await (await provider.Grant.find(found.grantId)).destroy();
      await found.destroy();
    },
  });
}

/** Signs in on the server's own pages and consents, as a browser would. Gives the address that it is sent back to. */
export async function consentOn(page, login) {
  const cookies = new Map();
  let [url, body] = [new URL(page), undefined];
  while (url.origin === new URL(page).origin) {
    const headers = { cookie: [...cookies].map((pair) => pair.join("=")).join("; ") };
    const response = await fetch(url, { method: body ? "POST" : "GET", body, headers, redirect: "manual" });
    for (const cookie of response.headers.getSetCookie()) cookies.set(...cookie.split(";")[0].split("="));
    const [text, location] = [await response.text(), response.headers.get("location")];
    const prompt = /name="prompt" value="(\w+)"/.exec(text)?.[1];
    if (!location && !prompt) throw new Error(`The authorization server answered ${response.status}: ${text}`);
    [url, body] = location ? [new URL(location, url)] : [url, new URLSearchParams({ prompt, login, password: "any" })];
  }
  return url;
}

/** Opens a task's link, and gives the authorization server's page that it leads to. */
export async function pageBehind(link) {
  const response = await fetch(link, { redirect: "manual" });
  if (response.status !== 302) throw new Error(await response.text());
  return response.headers.get("location");
}

export const consent = async (link, login) => fetch(await consentOn(await pageBehind(link), login));
