import fc from "fast-check";
import { expect, test } from "vitest";
import { exceededJsonLimit, sizeOf } from "../../../src/domain/core/json-size.ts";

test("the values of JSON text are counted exactly as a parser would make them", () => {
  fc.assert(
    fc.property(fc.jsonValue({ stringUnit: fc.constantFrom(...'"\\,[]{}a') }), fc.nat(2), (value, indent) => {
      const text = JSON.stringify(value, null, indent);
      const { values } = sizeOf(JSON.parse(text), { bytes: Infinity, values: Infinity });
      expect(exceededJsonLimit(text, { jsonDepth: Infinity, jsonValues: values })).toBeUndefined();
      if (values > 1)
        expect(exceededJsonLimit(text, { jsonDepth: Infinity, jsonValues: values - 1 })).toBe("jsonValues");
    }),
  );
  expect(exceededJsonLimit("[info] a,b,c,d", { jsonDepth: 1, jsonValues: 2 })).toBeUndefined();
  expect(exceededJsonLimit("[[[]]]", { jsonDepth: 2, jsonValues: 9 })).toBe("jsonDepth");
});
