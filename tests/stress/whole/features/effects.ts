import { deepStrictEqual, equal, ok } from "node:assert";
import { z } from "zod";
import { ToolError } from "../../../../src/index.ts";

const WORLD_TOOLS = ["pay", "refund", "charge"];
const COURSES = ["lands", "lands", "is slow", "lands and throws", "throws", "is declined"];

/** A person looks into the world's books, and tells the truth. */
function resolve(run, { id, version, arguments: shown }) {
  const landed = run.world.effects.some(({ key }) => key === id);
  const resolution = landed ? "SUCCEEDED" : run.chance.of(["FAILED", "RETRY"]);
  if (resolution === "RETRY") run.world.approved.set(id, shown);
  return run.api.resolve(id, resolution, { version });
}

/** Tools that change the world, and the calls that are left in doubt. */
export const effects = {
  always: true,
  configure({ config, run: { world, tried } }) {
    config.tools.lookup = {
      input: z.object({ note: z.string() }),
      effect: "read",
      run: ({ note }) => ({ found: note }),
    };
    config.tools.pay = {
      input: z.object({ note: z.string(), course: z.string() }),
      async run(input, { idempotencyKey, taskId, signal }) {
        const course = tried.has(idempotencyKey) ? "lands" : input.course;
        tried.add(idempotencyKey);
        if (course === "is declined") throw new ToolError(`Declined for ${input.note}.`);
        if (course !== "throws") world.record("pay", idempotencyKey, input);
        if (course.endsWith("throws")) throw new Error(`The line to the bank of ${input.note} broke.`);
        if (course === "is slow" && !(await world.hold({ taskId }, signal))) throw signal.reason;
        return `Paid ${input.note}.`;
      },
      compensate: (input, { idempotencyKey }) => world.record("pay", idempotencyKey, input),
    };
  },
  prepare(run) {
    run.tried = new Set();
  },
  calls: {
    lookup: (_run, { word }) => ["lookup", { note: word }],
    pay: ({ chance }, { word }) => ["pay", { note: word, course: chance.of(COURSES) }],
  },
  moves: {
    "resolve a doubt": (run) => run.onOneOf(run.calls("status: [IN_DOUBT]"), (call) => resolve(run, call)),
  },
  attend: (run) => run.onAll(run.calls("status: [IN_DOUBT]"), (call) => resolve(run, call)),
  checks: {
    async "every effect in the world matches one logged call"(run) {
      const calls = new Map((await run.calls()).map((call) => [call.id, call]));
      const seen = new Set();
      for (const { tool, key, input } of run.world.effects) {
        const call = calls.get(key);
        ok(call, `No call ${key} is logged.`);
        ok(!seen.has(key), `Call ${key} took effect twice.`);
        seen.add(key);
        deepStrictEqual([key, call.tool, call.task.kind, call.supplied], [key, tool, "REAL", null]);
        // The arguments of an erased task's call are gone.
        if (call.arguments !== null) deepStrictEqual({ key, input }, { key, input: call.arguments });
        if (call.effect === "IRREVERSIBLE")
          equal(call.status, "SUCCEEDED", `Call ${key} took effect, yet is ${call.status}.`);
      }
    },
    async "every call that is logged as done had its effect"(run) {
      for (const { id, tool, supplied, task } of await run.calls("status: [SUCCEEDED]")) {
        if (!WORLD_TOOLS.includes(tool) || supplied !== null || task.kind !== "REAL") continue;
        ok(
          run.world.effects.some(({ key }) => key === id),
          `Call ${id} succeeded, and the world knows nothing of it.`,
        );
      }
    },
  },
};
