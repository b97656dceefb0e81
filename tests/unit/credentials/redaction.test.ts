import { expect, test } from "vitest";
import { strictScrubber } from "../../../src/domain/redaction/secrets.ts";

const KEY = "sk~live (4711) of acme";
const scrub = strictScrubber([KEY]);

test.for(["", "a:", "ab:", "api:"])("a value is found in base64 after the user name %j", (user) => {
  expect(scrub(btoa(`${user}${KEY}:`))).toMatch(/^[\w+/]{0,6}\[secret\][\w+/=]{0,5}$/);
});

test("a value is found in a form's body", () => {
  expect(scrub(String(new URLSearchParams({ key: KEY, n: "1" })))).toBe("key=[secret]&n=1");
});
