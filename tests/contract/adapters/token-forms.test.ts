import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { expect, test } from "vitest";
import { jwtGrants, jwtSchema } from "../../../src/infra/core/jwt.ts";
import { backend } from "../../support/backend.ts";

/** A provider on loopback. Gives the roles, or another part, that these settings read from a token with these claims, or the refusal's code. */
async function provider(part = "roles") {
  const { publicKey, privateKey } = await generateKeyPair("ES256");
  const keys = [await exportJWK(publicKey)];
  const { url } = await backend(() => ({ keys }));
  return async (settings, claims) => {
    const token = await new SignJWT({ iss: url, sub: "person-7", exp: Date.now() / 1000 + 600, ...claims })
      .setProtectedHeader({ alg: "ES256" })
      .sign(privateKey);
    return jwtGrants(
      jwtSchema.parse({ issuer: url, jwksUrl: url, ...settings }),
      Date.now,
    )(token).then(
      (grant) => grant[part],
      ({ code }) => code,
    );
  };
}

test("an access token with no aud is taken by the claim that names its client, and only for that client", async () => {
  const rolesFor = await provider();
  const cognito = { audience: ["web", "cli"], claims: { audience: "client_id", roles: "cognito:groups" } };
  const token = { token_use: "access", client_id: "cli", "cognito:groups": ["approver"] };
  expect(await rolesFor(cognito, token)).toEqual(["approver"]);

  const otherClient = { client_id: "other" };
  const idToken = { client_id: undefined, aud: "cli", token_use: "id" };
  const forAnotherApi = { aud: "https://billing.example" };
  for (const change of [otherClient, idToken, forAnotherApi])
    expect(await rolesFor(cognito, { ...token, ...change })).toBe("UNAUTHENTICATED");
  expect(await rolesFor({ audience: "cli", claims: { roles: "cognito:groups" } }, token)).toBe("UNAUTHENTICATED");
  expect(jwtSchema.safeParse({ issuer: "https://id.example", claims: cognito.claims }).success).toBe(false);
});

test("roles can be the keys of an object, and can be held to those that certain organizations granted", async () => {
  const rolesFor = await provider();
  const ROLES = "urn:zitadel:iam:org:project:roles";
  const zitadel = { audience: "project", claims: { roles: ROLES } };
  const token = (roles) => ({ aud: ["client", "project"], [ROLES]: roles });
  const both = { viewer: { 1: "ours.example" }, admin: { 2: "theirs.example" } };
  expect((await rolesFor(zitadel, token(both))).sort()).toEqual(["admin", "viewer"]);
  expect(await rolesFor({ ...zitadel, organizations: ["1"] }, token(both))).toEqual(["viewer"]);
  expect(await rolesFor({ ...zitadel, organizations: ["1"] }, token(["admin"]))).toBe("FORBIDDEN");
  expect(await rolesFor(zitadel, token({ viewer: true, admin: false, operator: {}, auditor: null }))).toEqual([
    "viewer",
  ]);
  const asSubject = { ...zitadel, claims: { roles: ROLES, subject: ROLES } };
  expect(await rolesFor(asSubject, token({ user: true }))).toBe("UNAUTHENTICATED");
});

test("a token's tenant comes from a claim, and one that lacks the claim does not span all tenants", async () => {
  const tenantFor = await provider("tenant");
  const settings = { audience: "api", claims: { tenant: "org.id" }, allTenants: "staff" };
  const withTenant = (id) => tenantFor(settings, { aud: "api", roles: ["admin"], org: { id } });
  for (const id of ["acme", ["acme"], { acme: { id: "1" } }]) expect(await withTenant(id)).toBe("acme");
  expect(await withTenant(4711)).toBe("4711");
  expect(await withTenant("staff")).toBeUndefined();
  for (const id of [undefined, null, "", " ", true, [], ["acme", "globex"], 2 ** 60, { id: "acme" }])
    expect(await withTenant(id)).toBe("UNAUTHENTICATED");
  expect(await tenantFor({ audience: "api" }, { aud: "api", roles: ["admin"], tenant: "acme" })).toBeUndefined();
});

test("a role that one customer granted does not hold in another", async () => {
  const rolesFor = await provider();
  const settings = { audience: "api", claims: { tenant: "org" }, allTenants: "ours" };
  const roles = { admin: { globex: "g.example" }, viewer: { acme: "a.example" }, auditor: { ours: "o.example" } };
  expect(await rolesFor(settings, { aud: "api", org: "acme", roles })).toEqual(["viewer", "auditor"]);
  expect(await rolesFor(settings, { aud: "api", org: "ours", roles })).toEqual(["auditor"]);
});
