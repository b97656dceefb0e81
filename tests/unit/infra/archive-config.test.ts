import { expect, test } from "vitest";
import { period } from "../../../src/domain/archive/period.ts";
import { resolveConfig } from "../../../src/infra/config-file/resolve.ts";
import { configWith } from "../../support/config.ts";
import { scripted } from "../../support/scripted-model.ts";

const resolve = (parts) => resolveConfig(configWith({ model: scripted("Done."), ...parts }), "The config", {});

test.for([
  [{ archive: { to: "gs://bucket" } }, 'archive.to: expected "s3://bucket/prefix" or the path of a folder'],
  [{ archive: { to: "s3:/bucket" } }, 'archive.to: expected "s3://bucket/prefix"'],
  [{ archive: { to: "old", after: "soon" } }, 'archive.after: expected a period such as "90d", "6 months" or "7y"'],
  [{ archive: { to: "old", lock: true }, audit: { keep: "7y" } }, "archive.lock: this needs a bucket"],
  [{ archive: { to: "s3://bucket", lock: true } }, "archive.lock: set audit.keep"],
  [{ audit: { disposeAfter: "1y" } }, "audit.disposeAfter: only archived events are disposed of"],
  [{ archive: { to: "old" }, audit: { keep: "7y", disposeAfter: "83 months" } }, undefined],
  [
    { archive: { to: "old" }, audit: { keep: "7y", disposeAfter: "6y" } },
    '"6y" is shorter than audit.keep, which is "7y"',
  ],
])("the config %j gives: %s", ([parts, problem]) => {
  if (problem) expect(() => resolve(parts)).toThrow(problem);
  else expect(resolve(parts).deployment.archive.after.text).toBe("30d");
});

test("a period of years or months is never shorter than the calendar's, from whichever day it is counted", () => {
  for (const [text, months] of [
    ["6 months", 6],
    ["18mo", 18],
    ["1 year", 12],
    ["7y", 84],
    ["10 Years", 120],
  ]) {
    for (let month = 0; month < 48; month++) {
      const length = Date.UTC(2028, month + months) - Date.UTC(2028, month);
      expect(period.parse(text).ms).toBeGreaterThanOrEqual(length);
    }
  }
  expect(period.parse("7y").ms).toBe(2557 * 86_400_000);
});
