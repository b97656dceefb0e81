import { expect, test } from "vitest";
import { hostRule } from "../../../src/infra/http/hosts.ts";

test.each([
  [
    "docs.example",
    {},
    ["https://docs.example/a", "http://DOCS.example"],
    ["https://docs.example:8443", "https://xdocs.example", "https://docs.example.evil.example"],
  ],
  ["*.example", {}, ["https://a.b.example"], ["https://example", "https://notexample"]],
  ["api.example", { "X-Key": "secret" }, ["https://api.example"], ["http://api.example"]],
])("the host %s is matched exactly", (pattern, headers, allowed, refused) => {
  expect([...allowed, ...refused].filter((url) => hostRule(pattern, headers).matches(new URL(url)))).toEqual(allowed);
});
