import { expect, test } from "vitest";
import { isoTime } from "../../../src/domain/core/time.ts";
import { datesIn } from "../../../src/domain/search/dates.ts";

test.each([
  ["on 8 May, 2023", "2023-05-07T16 2023-05-08T16"],
  ["December 3rd", "2030-12-02T16 2030-12-03T16"],
  ["2023年5月", "2023-04-30T16 2023-05-31T16"],
  ["3 weeks ago", "2031-02-16T16 2031-02-23T16"],
  ["三天前", "2031-03-08T16 2031-03-09T16"],
  ["last Friday", "2031-03-06T16 2031-03-07T16"],
  ["지난달", "2031-01-31T16 2031-02-28T16"],
  ["it may march on", ""],
])("on a Wednesday in Shanghai, %s is %s", (text, span) => {
  const { spans } = datesIn(text, Date.parse("2031-03-12T04:00:00Z"), "Asia/Shanghai");
  expect(
    spans
      .flat()
      .map((instant) => isoTime(instant).slice(0, 13))
      .join(" "),
  ).toBe(span);
});
