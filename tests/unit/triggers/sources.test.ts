import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { entriesToDrop } from "../../../src/domain/triggers/feed-entries.ts";
import { resolveConfig } from "../../../src/infra/config-file/resolve.ts";
import { entersPrivateNetwork } from "../../../src/infra/http/networks.ts";
import { standardSignature } from "../../../src/infra/http/signatures.ts";
import { signedWith } from "../../../src/infra/triggers/signatures.ts";
import { configWith, SECRET } from "../../support/config.ts";
import { scripted } from "../../support/scripted-model.ts";

test("a redirect may not lead from a public address to a private one", () => {
  const moves = [
    ["203.0.113.1", "127.0.0.1"],
    ["203.0.113.1", "::ffff:10.0.0.1"],
    ["2001:db8::1", "::1"],
    ["203.0.113.1", "203.0.113.2"],
    ["10.0.0.1", "10.0.0.2"],
  ];
  expect(moves.map(([from, to]) => entersPrivateNetwork([from], [to]))).toEqual([true, true, true, false, false]);
});

test("a watcher makes room by dropping the oldest entries that have left the feed", () => {
  const keys = (text) => new Map([...text].map((key) => [key, ""]));
  expect([entriesToDrop(keys("abc"), keys(""), 4), entriesToDrop(keys("abcd"), keys("aef"), 4)]).toEqual([
    [],
    ["b", "c"],
  ]);
});

test("a notification secret is refused unless the Standard Webhooks library verifies what it signs", () => {
  const resolve = (secret) => () =>
    resolveConfig(
      configWith({ model: scripted("Done."), notifications: { ops: { url: "http://127.0.0.1:9", secret } } }),
      "The config",
      {},
    );
  for (const secret of ["a plain password", "c2VjcmV0c2VjcmV0", "whsec_not base64!"])
    expect(resolve(secret)).toThrow(/notifications\.ops\.secret.*whsec_/);
  expect(resolve(SECRET)).not.toThrow();
  expect(standardSignature(SECRET, "id", "1", "{}")).toBe(new Webhook(SECRET).sign("id", new Date(1000), "{}"));
});

test("a webhook's secret without the prefix takes the library's signatures, decoded or raw", () => {
  const [secret, now] = ["c2VjcmV0c2VjcmV0", new Date(1_800_000_000_000)];
  for (const sender of [new Webhook(secret), new Webhook(secret, { format: "raw" })]) {
    const headers = {
      "webhook-id": "a",
      "webhook-timestamp": "1800000000",
      "webhook-signature": sender.sign("a", now, "{}"),
    };
    expect(signedWith([secret])({ headers, body: "{}", now })).toEqual({ id: "a" });
  }
});
