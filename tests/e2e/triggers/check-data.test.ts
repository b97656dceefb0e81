import { expect, test } from "vitest";
import { briefingOfCheck, CHECK_DATA_MAX_BYTES } from "../../../src/domain/triggers/check-data.ts";
import { scripted } from "../../support/scripted-model.ts";
import { runsOf, simulated } from "../../support/triggers.ts";

test("what a heartbeat's check returns is cut at a limit, and the run is told so", async () => {
  const check = () => ({ data: { mail: "x".repeat(2 * CHECK_DATA_MAX_BYTES) } });
  const triggers = { inbox: { agent: "agent", goal: "Look.", every: "1m", check } };
  const api = await simulated({ model: scripted("Done."), triggers }, "2031-01-01T00:00:00Z");
  await api.after("1m").then(api.settled);
  const [{ status, briefing }] = await runsOf(api, "inbox");
  expect([status, briefing[0].label, briefing[0].value.length]).toEqual([
    "COMPLETED",
    expect.stringContaining(`the first ${CHECK_DATA_MAX_BYTES}`),
    CHECK_DATA_MAX_BYTES + 1,
  ]);
  const deep = `${"[".repeat(300)}${"]".repeat(300)}`;
  expect([JSON.parse(deep), { a: 1 }].map((data) => briefingOfCheck(data)[0].value)).toEqual([deep, { a: 1 }]);
});

test("a check whose data would be cut fails, so that its state passes over nothing", async () => {
  const states = [];
  const check = ({ state }) => states.push(state) && { data: "x".repeat(2 * CHECK_DATA_MAX_BYTES), state: { last: 9 } };
  const triggers = { inbox: { agent: "agent", goal: "Look.", every: "1m", check } };
  const api = await simulated({ model: scripted("Done."), triggers }, "2031-01-01T00:00:00Z");
  for (const step of ["1m", "1m"]) await api.after(step).then(api.settled);
  expect([states, await runsOf(api, "inbox")]).toEqual([[null, null], []]);
  expect((await api.query('{ trigger(name: "inbox") { problem } }')).trigger.problem).toContain("Return a part");
});
