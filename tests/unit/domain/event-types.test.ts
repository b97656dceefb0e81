import { expect, test } from "vitest";
import { z } from "zod";
import { currentVersion, eventType, readPayload, UnknownEventError } from "../../../src/domain/log/event-type.ts";

const catalog = {
  Paid: eventType(z.object({ cents: z.int(), currency: z.string() }), z.object({ note: z.string() }), {
    upcasters: [
      ({ data, content }) => ({ data: { cents: data.dollars * 100 }, content }),
      ({ data, content }) => ({ data: { ...data, currency: "USD" }, content }),
    ],
  }),
};

test("an old event is brought up through each version, with or without its content", () => {
  const data = { cents: 200, currency: "USD" };
  expect(currentVersion(catalog.Paid)).toBe(3);
  expect(readPayload(catalog, "Paid", 1, { data: { dollars: 2 }, content: { note: "n" } })).toEqual({
    data,
    content: { note: "n" },
  });
  expect(readPayload(catalog, "Paid", 2, { data: { cents: 200 }, content: null })).toEqual({ data, content: null });
});

test.each([
  ["Paid", 4],
  ["Refunded", 1],
  ["constructor", 1],
])("%s at version %i is not guessed at", (type, version) => {
  expect(() => readPayload(catalog, type, version, { data: {}, content: null })).toThrow(UnknownEventError);
});
