import { expect, test, vi } from "vitest";
import { planJob } from "../../../src/runtime/worker/jobs.ts";
import { Outages } from "../../../src/runtime/worker/outages.ts";
import { claimed, given } from "../../support/given.ts";
import { VirtualClock } from "../../support/virtual-clock.ts";

/** Runs a job that always throws for an hour of simulated time. Gives the second of each attempt, and the task. */
async function failingFor(kind) {
  const clock = new VirtualClock("1970-01-01T00:00:00Z");
  const story = given(claimed());
  const run = { clock, logger: { error() {} } };
  const unit = { task: story.task, effects: [], run: { ...run, outages: new Outages(story.task.id, run, () => {}) } };
  const seconds = [];
  planJob(
    unit,
    { kind },
    async () => {
      seconds.push(clock.now() / 1000);
      throw new Error("It is broken.");
    },
    { blocksTask: kind === "check" },
  );
  const stop = new AbortController();
  const stall = vi.fn();
  const running = unit.effects[0].perform(stop.signal, (command) => story.apply(command), stall);
  await clock.advance(3_600_000);
  stop.abort();
  await running;
  return { seconds, stall, task: story.task };
}

test("a job that a task waits for is tried seven times with backoff, and then the task pauses and says why", async () => {
  const { seconds, task } = await failingFor("check");
  expect(seconds).toEqual([0, 1, 3, 7, 15, 31, 63]);
  expect(task.lifecycle).toMatchObject({ paused: true, error: expect.stringContaining("It is broken.") });
});

test("a job that a task only owes slows down to one attempt in five minutes, and pauses nothing", async () => {
  const { seconds, stall, task } = await failingFor("informParent");
  expect(stall).toHaveBeenCalled();
  expect([seconds.at(-1) - seconds.at(-2), task.lifecycle.paused]).toEqual([300, false]);
});
