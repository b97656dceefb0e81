import { z } from "zod";
import { LACKS } from "../product.ts";

const order = z.string();
const REFUND_INPUTS = [
  z.object({ order, amount: z.number() }),
  z.object({ order, amountCents: z.number().optional(), currency: z.string().default("EUR") }),
  z.object({ order, amount: z.number(), reason: z.string() }),
];

const stage = (name, more = {}) => ({ name, instructions: `Do the ${name}.`, ...more });
const STAGES = [
  [stage("work"), stage("report")],
  [stage("work", { next: () => "review" }), stage("review"), stage("report")],
];

const deploy = (apply) => (run) => {
  run.release += 1 + run.chance.below(2);
  return apply(run.product);
};

/** Releases that change a tool's input and an agent's stages while tasks are open. */
export const deploys = {
  prepare(run) {
    run.release = 0;
  },
  configure({ config, run: { world, release } }) {
    const record = (input, { idempotencyKey }) => {
      world.record("refund", idempotencyKey, input);
      return `Refunded ${input.order}.`;
    };
    const input = REFUND_INPUTS[release % REFUND_INPUTS.length];
    config.tools.refund = { input, approval: true, run: record, compensate: record };
    config.agents.staged = { stages: STAGES[release % STAGES.length] };
  },
  disruptions: {
    "deploy by a reload": deploy((product) => product.reload()),
    "deploy by a restart": deploy((product) => product.restart()),
  },
  /** Either of the two remedies that such a task names. */
  async attend(run) {
    const lacking = (await run.tasks()).filter(({ error }) => LACKS.test(error));
    if (lacking.length === 0 || run.chance.oneIn(2)) return run.onAll(lacking, ({ id }) => run.api.cancel(id));
    run.release += 1;
    await run.product.reload();
    return true;
  },
};
