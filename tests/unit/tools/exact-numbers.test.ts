import { expect, test } from "vitest";
import { inexactNumberProblem } from "../../../src/domain/core/json.ts";

const ID = "7301122334455667701";

test("only a number that could become another is called inexact", () => {
  const inexact = ["9007199254740993", `${ID}.0`, "7.301122334455667701e18", "1e400", `1${"0".repeat(30)}`];
  const exact = ["9007199254740991", "-9007199254740991", "6.02e23", "0.12345678901234567890", `"\\" ${ID}"`];
  expect([...inexact, ...exact].filter((token) => inexactNumberProblem(`{"n":${token}}`))).toEqual(inexact);
});
