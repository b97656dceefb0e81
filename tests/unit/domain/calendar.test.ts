import { expect, test } from "vitest";
import { lastDays } from "../../../src/domain/core/zone.ts";

const daysAt = (now, count, timeZone) =>
  lastDays(count, Date.parse(now), timeZone).map(
    ({ day, since }) => `${day} ${new Date(since).toISOString().slice(0, 16)}`,
  );

test("today is the zone's day, not that of UTC", () => {
  expect(daysAt("2031-01-31T20:00Z", 1, "Asia/Kolkata")).toEqual(["2031-02-01 2031-01-31T18:30"]);
});

test("each day begins at its own midnight when the clocks change", () => {
  expect(daysAt("2031-03-31T12:00Z", 2, "Europe/Berlin")).toEqual([
    "2031-03-30 2031-03-29T23:00",
    "2031-03-31 2031-03-30T22:00",
  ]);
});
