import { generateKeyPairSync } from "node:crypto";
import { ContentInfo, SignedData } from "pkijs";
import { expect, test } from "vitest";
import { signSeal, statementOf } from "../../src/domain/audit/seal.ts";
import { checkedTimestamp } from "../../src/domain/audit/timestamp.ts";
import { sha256 } from "../../src/domain/core/digest.ts";
import { certificatesIn, httpAuthority, tokenCheck } from "../../src/infra/audit/authority.ts";
import { localAuthority } from "../support/authority.ts";

const BYTES = Buffer.from("A seal's statement");
const { signal } = new AbortController();
const trusting = (authority, name = "root.pem") => tokenCheck(certificatesIn(authority.read(name), name));

test.each([
  ["an elliptic curve", {}],
  ["RSA", { key: "rsa:2048" }],
])(
  "a token that is signed with %s is accepted by openssl, and is trusted only under a given certificate",
  async (_, options) => {
    const authority = await localAuthority(options);
    const token = await httpAuthority(authority.url, {})(BYTES, signal);

    expect([authority.accepts(token, sha256(BYTES)), authority.accepts(token, sha256("other"))]).toEqual([true, false]);
    expect(await tokenCheck([])(token, BYTES)).toMatchObject({ authority: "CN=tsa", trusted: false });
    expect(await trusting(authority)(token, BYTES)).toMatchObject({ trusted: true });
    expect(await trusting(authority, "tsa.pem")(token, BYTES)).toMatchObject({ trusted: true });
  },
);

test("a token is refused for other bytes, any change, another root, or a certificate that is not for timestamps or not valid then", async () => {
  const [authority, other] = [await localAuthority(), await localAuthority()];
  const token = await httpAuthority(authority.url, {})(BYTES, signal);
  const check = tokenCheck([]);
  const info = Buffer.from(
    new SignedData({ schema: ContentInfo.fromBER(token).content }).encapContentInfo.eContent.getValue(),
  );
  const backdated = (bytes) => Buffer.from(bytes.toString("latin1").replace(/\d{4}(?=\d{10}Z)/, "2001"), "latin1");
  const signedBy = (name, content) =>
    authority.openssl(
      `cms -sign -cades -binary -nodetach -outform DER -econtent_type 1.2.840.113549.1.9.16.1.4 -signer ${name}.pem -inkey ${name}.key`,
      content,
    );
  authority.issue("web", "serving");

  await expect(check(token, Buffer.from("Another"))).rejects.toThrow("its imprint is that of something else");
  await expect(check(backdated(token), BYTES)).rejects.toThrow("its signature cannot be verified");
  await expect(check(token.with(-1, token.at(-1) ^ 1), BYTES)).rejects.toThrow("its signature is wrong");
  await expect(check(token.subarray(0, 200), BYTES)).rejects.toThrow("not an RFC 3161 token");
  await expect(trusting(other)(token, BYTES)).rejects.toThrow("does not lead to a trusted one");
  await expect(check(signedBy("web", info), BYTES)).rejects.toThrow("CN=web is not one for timestamps");
  await expect(check(signedBy("tsa", backdated(info)), BYTES)).rejects.toThrow("was not valid at 2001-");
});

test("a token that is dated before its seal is refused", async () => {
  const authority = await localAuthority();
  const { privateKey } = generateKeyPairSync("ed25519");
  const seal = signSeal([], undefined, { id: "key", privateKey }, Date.now() + 3_600_000);
  const token = await httpAuthority(authority.url, {})(statementOf(seal), signal);

  await expect(checkedTimestamp(seal, token.toString("base64"), tokenCheck([]))).rejects.toThrow(
    "before the seal was signed",
  );
});

test("each way in which an authority fails is named, with no credential", async () => {
  const authority = await localAuthority();
  const stamp = httpAuthority(`${authority.url}/hidden-path?key=hidden-key`, { Authorization: "Bearer hidden-token" });
  const replies = [];
  authority.answer = (query) => {
    replies.push(authority.reply(query));
    return replies[0];
  };
  await stamp(BYTES, signal);
  expect(authority.requests[0]).toMatchObject({
    url: "/hidden-path?key=hidden-key",
    headers: { authorization: "Bearer hidden-token", "content-type": "application/timestamp-query" },
  });

  for (const [cause, answer] of Object.entries({
    "does not have the request's nonce": () => replies[0],
    "refused, with status 2: Message digest algorithm is not supported": (query) => authority.reply(query, "picky"),
    "not an RFC 3161 response": () => Buffer.from("<html>hidden-token</html>"),
    "longer than 65536 bytes": () => Buffer.alloc(100_000),
    "answered HTTP 401": (_query, response) => response.writeHead(401).end("hidden-token"),
    "answered HTTP 307": (_query, response) => response.writeHead(307, { Location: "/elsewhere" }).end(),
    "Cannot reach": (_query, response) => response.destroy(),
  })) {
    authority.answer = answer;
    const { message } = await stamp(BYTES, signal).catch((error) => error);
    expect(message).toContain(cause);
    expect(message).not.toContain("hidden");
  }
});
