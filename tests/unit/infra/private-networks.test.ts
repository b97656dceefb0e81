import dns from "node:dns/promises";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { exchange } from "../../../src/infra/http/exchange.ts";
import { hostRule } from "../../../src/infra/http/hosts.ts";

const ADDRESSES = {
  "shop.example": "203.0.113.1",
  "docs.shop.example": "203.0.113.2",
  "wiki.shop.example": "10.0.0.2",
  "six.shop.example": "::ffff:10.0.0.2",
  "office.shop.example": "10.0.0.3",
  "wiki.office.shop.example": "10.0.0.4",
  "wiki.corp.internal": "10.0.0.5",
};
const REFUSED = expect.stringContaining("is in a private network");

// Doubles stand for the name server and the network, since a test has no public domain of its own.
beforeEach(() => {
  vi.spyOn(dns, "lookup").mockImplementation(async (name) =>
    ADDRESSES[name] ? [{ address: ADDRESSES[name] }] : Promise.reject(new Error("No such name.")),
  );
  vi.spyOn(globalThis, "fetch").mockImplementation(async ({ pathname }) =>
    pathname === "/moved" ? Response.redirect("https://wiki.shop.example") : new Response("reached"),
  );
});
afterEach(() => vi.restoreAllMocks());

test.each([
  [["*.shop.example"], "docs.shop.example", "reached"],
  [["*.shop.example"], "wiki.shop.example", REFUSED],
  [["*.shop.example"], "six.shop.example", REFUSED],
  [["*.shop.example"], "docs.shop.example/moved", REFUSED],
  [["*.example"], "wiki.shop.example", REFUSED],
  [["*.shop.example"], "known-to-the-proxy.shop.example", "reached"],
  [["*.shop.example", "wiki.shop.example"], "wiki.shop.example", "reached"],
  [["*.shop.example", "*.office.shop.example"], "wiki.office.shop.example", "reached"],
  [["*.corp.internal"], "wiki.corp.internal", "reached"],
])("a wildcard on a public domain leads into no private network: %j, %s", async (patterns, address, expected) => {
  const reach = { hosts: patterns.map((pattern) => hostRule(pattern)), secrets: [], maxBytes: 100 };
  const request = { method: "GET", url: new URL(`https://${address}`), headers: {} };
  const answer = await exchange(request, reach, new AbortController().signal).catch(({ message }) => message);
  expect(answer).toEqual(expected);
});
