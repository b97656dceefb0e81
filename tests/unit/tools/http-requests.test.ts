import { expect, test } from "vitest";
import { scrubJson } from "../../../src/domain/redaction/redaction.ts";
import { scrubber } from "../../../src/domain/redaction/secrets.ts";
import { secretHeaders, secretsAmong } from "../../../src/infra/core/secrets.ts";

test("a header is a secret unless its name or its value shows otherwise", () => {
  const open = {
    "anthropic-version": "2023-06-01",
    "OpenAI-Beta": "assistants=v2",
    "HTTP-Referer": "https://shop.example",
    "X-Title": "Refund desk",
    "X-Region": "eu-west-1",
    "X-Tenant-Id": "3f2b8c1e-7a4d-4c1b-9e55-0d6f1a2b3c4d",
    "X-Release": "2026-03-01",
  };
  const secret = {
    Authorization: "Bearer abcdefgh",
    "X-Key-Version": "2026-03-01",
    "X-Session-Id": "abcdefgh",
    "X-Shop-Door": "correct-horse-battery",
    "X-Client-Id": "9f8a7b6c5d4e3f2a1b0c",
    "X-Account": "3f2b8c1e-7a4d-4c1b-9e55-0d6f1a2b3c4e",
    "X-User": "ana:hunter22",
    "X-Origin": "https://shop.example/?sig=abc",
  };
  expect(secretHeaders({ ...open, ...secret })).toEqual(Object.values(secret));
  const variables = { keyword: "a", GIT_AUTHOR_NAME: "b", AUTHOR_TOKEN: "c", apikey: "d", Authorization: "e" };
  expect(secretsAmong(Object.entries(variables))).toEqual(["c", "d", "e"]);
});

test("a secret that holds another is hidden whole, and a value without any is not copied", () => {
  const scrub = scrubber(["abc.defg", "abc.defg(hij)"]);
  const clean = { rows: [{ name: "abcXdefg" }] };
  const scrubbed = scrubJson({ clean, text: "abc.defg(hij) abc.defg" }, scrub);
  expect(scrubbed.text).toBe("[secret] [secret]");
  expect(scrubbed.clean).toBe(clean);
});
