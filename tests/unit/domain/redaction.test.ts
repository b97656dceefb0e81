import { expect, test } from "vitest";
import { patternScrub, scrubJson } from "../../../src/domain/redaction/redaction.ts";

const scrub = patternScrub(["cards", "phones", "emails"], {});

test.each([
  ["order 2024 4111 1111 1111 1111", "order 2024 [card]"],
  ["Card no.4111111111111111", "Card no.[card]"],
  [String.raw`card:\n4111111111111111\n13800138000`, String.raw`card:\n[card]\n[phone]`],
  ["0.4111111111111111 and id_4111111111111111", "0.4111111111111111 and id_4111111111111111"],
])("%s is stored as %s", (text, stored) => {
  expect(scrub(text)).toBe(stored);
});

test("keys that become the same keep their values", () => {
  expect(scrubJson({ "a@shop.example": 5, "b@shop.example": 7 }, scrub)).toEqual({ "[email]": 5, "[email] 2": 7 });
});
