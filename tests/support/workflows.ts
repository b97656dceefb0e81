import { expect } from "vitest";
import { z } from "zod";
import { scripted } from "./scripted-model.ts";

/** The manual's claim, with `ran` noting each piece of code that runs. */
export function claimParts(ran = [], { approval = true } = {}) {
  const note = (what, value) => ran.push(what) && value;
  const claim = {
    input: z.object({ text: z.string() }),
    tools: ["pay"],
    delegates: ["extractor"],
    async run(flow, { text }) {
      const facts = await flow.agent("extractor", text);
      const policy = await flow.step("policy", () => note("policy", { covers: facts.amount }));
      await flow.tool("pay", { amount: policy.covers });
      await flow.sleep("3d");
      return { paid: facts.amount };
    },
  };
  return {
    model: scripted('{"amount":120}'),
    tools: {
      pay: {
        description: "Pays",
        input: z.object({ amount: z.number() }),
        approval,
        run: ({ amount }) => note(`pay ${amount}`, "Paid."),
      },
    },
    agents: { extractor: { instructions: "Extract.", result: z.object({ amount: z.number() }) } },
    workflows: { claim },
  };
}

/** A config with one workflow, named `flow`, which may call all of `parts.tools`. */
export function withWorkflow(run, { workflow, ...parts } = {}) {
  return {
    model: scripted("Done."),
    ...parts,
    workflows: { flow: { tools: Object.keys(parts.tools ?? {}), ...workflow, run }, ...parts.workflows },
  };
}

export const startFlow = (api, input = {}, more = {}) => api.start({ agent: "flow", goal: null, input, ...more });

export const resultOf = async (api, id) => (await api.until(id, "COMPLETED")).result;

export async function replayOf(api, id) {
  const query =
    "query ($id: ID!) { replayTask(id: $id) { requests changed changes { revision step differences { a b } } } }";
  return (await api.query(query, { id })).replayTask;
}

export async function forkOf(api, input) {
  return (await api.query("mutation ($input: ForkTaskInput!) { forkTask(input: $input) { id } }", { input })).forkTask
    .id;
}

/** Waits until no worker holds the task, so that what follows begins with a replay. */
export const released = (api, id, times = 1) =>
  api.waitFor(id, async () =>
    expect((await api.eventTypes(id)).filter((type) => type === "TaskReleased")).toHaveLength(times),
  );
