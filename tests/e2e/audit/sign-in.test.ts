import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from "jose";
import { expect, test } from "vitest";
import { launch, TOKENS } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { backend } from "../../support/backend.ts";
import { scripted } from "../../support/scripted-model.ts";

test("a JWT gives the roles and the subject in its claims, over HTTP and WebSocket, and nothing when it is not the issuer's own and current", async () => {
  const [own, foreign] = await Promise.all(times(2, () => generateKeyPair("ES256")));
  const keys = [await exportJWK(own.publicKey)];
  const provider = await backend(({ url }) => (url === "/keys" ? { keys } : { jwks_uri: `${provider.url}/keys` }));
  const jwt = {
    issuer: provider.url,
    audience: "perdure",
    claims: { roles: "realm.groups" },
    roles: { finance: "approver", customers: "user" },
    agents: ["agent"],
  };
  const api = await launch({ model: scripted("Done."), auth: { tokens: TOKENS, jwt } });
  const claims = (group, more = {}) => ({
    iss: provider.url,
    aud: "perdure",
    sub: "person-7",
    exp: Date.now() / 1000 + 60,
    realm: { groups: [group] },
    ...more,
  });
  const sign = (payload, key = own) => new SignJWT(payload).setProtectedHeader({ alg: "ES256" }).sign(key.privateKey);

  expect(await api.as(await sign(claims("finance"))).query("{ me { actor roles } }")).toEqual({
    me: { actor: "person-7", roles: ["approver"] },
  });
  const user = api.as(await sign(claims("customers")));
  const id = await user.start();
  const updates = user.subscribe(`subscription { taskUpdated(taskId: "${id}") { subject } }`);
  await expect.poll(() => updates.seen[0]).toEqual({ subject: "person-7" });
  expect(JSON.stringify(await api.events(id))).not.toContain("person-7");

  const refused = [
    await sign(claims("finance"), foreign),
    new UnsecuredJWT(claims("finance")).encode(),
    ...(await Promise.all(
      [{ exp: 1 }, { exp: undefined }, { aud: "other" }, { iss: "other" }, { sub: "worker:1" }].map((more) =>
        sign(claims("finance", more)),
      ),
    )),
    await sign(claims("admin")),
  ];
  const codes = await Promise.all(
    refused.map((token) =>
      api
        .as(token)
        .query("{ me { actor } }")
        .catch(({ code }) => code),
    ),
  );
  expect(codes).toEqual([...times(7, () => "UNAUTHENTICATED"), "FORBIDDEN"]);
});
