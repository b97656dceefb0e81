import { deepStrictEqual } from "node:assert";

const awaiting = async (run) =>
  (await run.calls("status: [AWAITING_APPROVAL]")).filter(({ awaitsSubject }) => !awaitsSubject);

/** The world is told first, since the call may run before the answer is back. One person decides on a call at a time. */
async function approve(run, { id, version, arguments: shown }, edited = undefined) {
  if (run.deciding.has(id)) return;
  const { approved } = run.world;
  const before = approved.get(id);
  run.deciding.add(id);
  approved.set(id, edited ?? shown);
  try {
    await run.api.as("approver").approve(id, { version, arguments: edited });
  } catch (error) {
    approved.set(id, before);
    throw error;
  } finally {
    run.deciding.delete(id);
  }
}

/** Approvals of `refund`, whose input the deploys change. */
export const approvals = {
  always: true,
  prepare(run) {
    run.deciding = new Set();
  },
  calls: {
    refund:
      ({ chance }, { word }, amount = 1 + chance.below(900)) =>
      ({ tools }) => {
        // A fork of an import has only the transcript's tools.
        const { properties = {} } = tools.find((tool) => tool.function.name === "refund")?.function.parameters ?? {};
        const values = { order: word, amount, amountCents: amount * 100, reason: "Broken." };
        return ["refund", Object.fromEntries(Object.entries(values).filter(([name]) => name in properties))];
      },
  },
  moves: {
    "approve a call": (run) => run.onOneOf(awaiting(run), (call) => approve(run, call)),
    "edit and approve a call": (run) =>
      run.onOneOf(awaiting(run), (call) =>
        approve(run, call, { ...call.arguments, order: `${call.arguments?.order} edited` }),
      ),
    "deny a call": (run) => run.onOneOf(awaiting(run), ({ id }) => run.api.as("second").deny(id, "No.")),
  },
  attend: (run) => run.onAll(awaiting(run), (call) => approve(run, call)),
  checks: {
    async "a call that needs approval runs with the arguments that were approved"({ world }) {
      for (const { key, input, approved } of world.effects.filter(({ tool }) => tool === "refund"))
        deepStrictEqual({ key, input }, { key, input: approved });
    },
  },
};
