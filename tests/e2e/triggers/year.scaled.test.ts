import { expect, test } from "vitest";
import { isoTime } from "../../../src/domain/core/time.ts";
import { times } from "../../support/async.ts";
import { scaled } from "../../support/scale.ts";
import { scripted } from "../../support/scripted-model.ts";
import { historyOf, runs, runsOf, simulated } from "../../support/triggers.ts";

const HOUR = 3_600_000;

/** The small year has only the two months in which the clocks change, with outages of the same lengths and Mondays. */
const MONTHS = scaled({ small: "03,11", full: "*" });
const OUTAGES = scaled({
  small: [
    ["03-03", "03-03"],
    ["03-12", "03-31"],
    ["11-07", "11-09"],
    ["11-15", "11-24"],
  ],
  full: [
    ["02-03", "02-03"],
    ["04-10", "04-29"],
    ["07-04", "07-06"],
    ["12-20", "12-29"],
  ],
});
const isScheduled = (day) => MONTHS === "*" || MONTHS.includes(day.slice(0, 2));

test("a year of schedules, over both changes of the clocks and four outages, fires as the policies say", {
  timeout: 180_000,
}, async () => {
  const zone = { timeZone: "America/New_York", overlap: "allow", grace: "3h", continuity: false };
  const triggers = runs({
    skipped: { cron: `30 2 * ${MONTHS} *`, ...zone },
    repeated: { cron: `30 1 * ${MONTHS} SUN`, missed: "all", ...zone },
    strict: { cron: `0 2 * ${MONTHS} mon`, missed: "skip", ...zone },
    yearly: { every: "365d" },
  });
  const api = await simulated({ model: scripted("Done."), triggers }, "2031-01-01T00:00:00Z");
  const days = times(365, (day) => isoTime(Date.UTC(2031, 0, 1 + day)).slice(5, 10)).filter(isScheduled);
  const isDown = (day) => OUTAGES.some(([from, to]) => day >= from && day <= to);
  for (const day of days) {
    if (isDown(day)) api.restartScheduler();
    else await api.at(`2031-${day}T08:00:00Z`);
  }
  await api.at("2032-01-01T00:00:00Z");

  // Worked out here from the dates of 2031: summer time runs from 2:00 on March 9 to 2:00 on November 2.
  const instant = (day, hours, isSummer) =>
    isoTime(Date.parse(`2031-${day}T00:00:00Z`) + (hours + (isSummer ? 4 : 5)) * HOUR);
  const on = (weekday) => days.filter((day) => new Date(`2031-${day}`).getUTCDay() === weekday);
  const accountOf = async (name) => {
    const history = await historyOf(api, name);
    const firings = history.filter(({ type }) => type === "TriggerFired");
    expect((await runsOf(api, name)).map(({ id }) => id)).toEqual(firings.map(({ taskId }) => taskId));
    return {
      fired: firings.map((entry) => entry.instant),
      caughtUp: firings.filter(({ reason }) => reason === "catchUp").length,
      missed: history.filter(({ type }) => type === "TriggerMissed").map(({ count }) => count),
    };
  };
  expect(await accountOf("skipped")).toEqual({
    fired: days.filter((day) => !isDown(day)).map((day) => instant(day, 2.5, day > "03-09" && day < "11-02")),
    caughtUp: 0,
    missed: [1, 20, 3, 10],
  });
  expect(await accountOf("repeated")).toEqual({
    fired: on(0).map((day) => instant(day, 1.5, day > "03-09" && day <= "11-02")),
    caughtUp: on(0).filter(isDown).length,
    missed: [],
  });
  expect(await accountOf("strict")).toEqual({
    fired: on(1)
      .filter((day) => !isDown(day))
      .map((day) => instant(day, 2, day > "03-09" && day < "11-02")),
    caughtUp: 0,
    missed: [1, 3, 2],
  });
  expect((await accountOf("yearly")).fired).toEqual(["2032-01-01T00:00:00.000Z"]);
  expect(api.logged.filter(({ level }) => level === "error")).toEqual([]);
});
