import { expect, test } from "vitest";
import { z } from "zod";
import { isoTime } from "../../../src/domain/core/time.ts";
import { DAY_MS, offsetMs } from "../../../src/domain/core/zone.ts";
import { windowOf } from "../../../src/domain/spend/caps.ts";
import { defineTrigger } from "../../../src/domain/triggers/commands.ts";
import { instantsOf, nextTimes } from "../../../src/domain/triggers/schedule.ts";
import { definitionOf, triggerFields } from "../../../src/domain/triggers/settings.ts";
import { evolveTrigger } from "../../../src/domain/triggers/state.ts";
import { resolveConfig } from "../../../src/infra/config-file/resolve.ts";
import { times } from "../../support/async.ts";
import { configWith } from "../../support/config.ts";
import { scripted } from "../../support/scripted-model.ts";

function triggerOf(settings, since = "2031-01-01T00:00:00Z") {
  const definition = definitionOf(z.object(triggerFields).parse({ agent: "agent", goal: "Go.", ...settings }));
  const [defined] = defineTrigger(undefined, definition, null, Date.parse(since));
  return evolveTrigger(undefined, { ...defined, at: Date.parse(since), revision: 0 });
}

const timesOf = (settings, since, count = 3) =>
  nextTimes(triggerOf(settings, since), Date.parse(since), count).map((instant) =>
    isoTime(instant).slice(5, 19).replace(/:00$/, ""),
  );

test.each([
  [{ cron: "0 9 * * mon" }, "01-06T09:00"],
  [{ cron: "0 9 * * MON", timeZone: "Asia/Shanghai" }, "01-06T01:00"],
  [{ cron: " 0  9 * * Mon-Fri " }, "01-01T09:00"],
  [{ cron: "0 9 * feb 7" }, "02-02T09:00"],
  [{ cron: "@daily" }, "01-02T00:00"],
  [{ cron: "@Weekly" }, "01-05T00:00"],
  [{ every: "90s" }, "01-01T00:01:30"],
  [{ every: "1h 30m" }, "01-01T01:30"],
  [{ every: "2 days" }, "01-03T00:00"],
  [{ at: "2031-03-01 09:00", timeZone: "Asia/Kolkata" }, "03-01T03:30"],
  [{ at: "2031-03-01T09:00:00+01:00", timeZone: "Asia/Kolkata" }, "03-01T08:00"],
  [{ every: "1h", activeHours: "Thu,sat-sun 22:00-02:00" }, "01-02T22:00"],
])("%j is first due at %s", (settings, first) => {
  expect(timesOf(settings, "2031-01-01T00:00:00Z", 1)).toEqual([first]);
});

test("a time that the clocks skip is shifted, and one that they repeat runs once", () => {
  const timeZone = "America/New_York";
  expect(timesOf({ cron: "30 2 * * *", timeZone }, "2031-03-08T00:00:00Z")).toEqual([
    "03-08T07:30",
    "03-09T07:30",
    "03-10T06:30",
  ]);
  expect(timesOf({ cron: "30 1 * * *", timeZone }, "2031-11-01T00:00:00Z")).toEqual([
    "11-01T05:30",
    "11-02T05:30",
    "11-03T06:30",
  ]);
  expect(timesOf({ cron: "30 2,3 * * *", timeZone }, "2031-03-09T00:00:00Z", 2)).toEqual([
    "03-09T07:30",
    "03-10T06:30",
  ]);
});

test.each(["America/New_York", "Australia/Lord_Howe", "America/Santiago"])(
  "a schedule for every hour keeps its pace all year in %s",
  (timeZone) => {
    const trigger = triggerOf({ cron: "*/30 * * * *", timeZone });
    const changes = times(365, (day) => trigger.since + day * DAY_MS).filter(
      (day) => offsetMs(day, timeZone) !== offsetMs(day + DAY_MS, timeZone),
    );
    const gaps = changes.flatMap((day) =>
      instantsOf(trigger, day, Infinity, 60).map((instant, index) => instant - day - index * 1_800_000),
    );
    expect([changes.length, ...new Set(gaps)]).toEqual([2, 1_800_000]);
  },
);

test("a cap's day and month are those of its zone, also when a day has 23 hours", () => {
  const spanOf = (period) =>
    Object.values(windowOf({ period }, Date.parse("2031-03-10T03:00:00Z"), "America/New_York"))
      .slice(1)
      .map(isoTime);
  expect(spanOf("day")).toEqual(["2031-03-09T05:00:00.000Z", "2031-03-10T04:00:00.000Z"]);
  expect(spanOf("month")).toEqual(["2031-03-01T05:00:00.000Z", "2031-04-01T04:00:00.000Z"]);
});

test.each([
  [{ cron: "0 25 * * *" }, 'triggers.it.cron: "0 25 * * *" is not a schedule'],
  [{ cron: "every monday" }, 'triggers.it.cron: "every monday"'],
  [{ cron: "0 0 31 2 *" }, "never comes"],
  [{ cron: "@daily", timeZone: "Mars/Olympus" }, 'triggers.it.timeZone: "Mars/Olympus" is not a time zone'],
  [{ every: "soon" }, 'triggers.it.every: expected a duration such as "30s", "1h 30m" or "2 days", not "soon"'],
  [{ at: "2031-02-30 09:00" }, 'triggers.it.at: "2031-02-30 09:00" is not a time'],
  [{ every: "1h", activeHours: "9 to 5" }, 'triggers.it.activeHours: "9 to 5"'],
  [{ every: "1h", cron: "@daily" }, "triggers.it: give exactly one of: cron, every"],
  [{ every: "1h", agent: "agnet" }, 'triggers.it.agent: there is no agent "agnet". Did you mean "agent"?'],
  [{ every: "1h", timezone: "UTC" }, 'unknown key "timezone". Did you mean "timeZone"?'],
  [{ webhook: {} }, 'triggers.it.webhook: give either a "secret" or a "verify"'],
  [{ watch: { files: "no-such-folder" } }, "triggers.it: watch.files: there is no file or folder"],
])("the trigger %j is refused at start", (trigger, message) => {
  const config = configWith({
    model: scripted("Done."),
    triggers: { it: { agent: "agent", goal: "Go.", ...trigger } },
  });
  expect(() => resolveConfig(config, "The config", {})).toThrow(message);
});
