import { expect } from "vitest";
import { z } from "zod";
import { planFor } from "../../../../src/app.ts";
import { resolveConfig } from "../../../../src/infra/config-file/resolve.ts";
import { configWith } from "../../../support/config.ts";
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

function planOf(run) {
  const { stores: environment, whole } = run.product;
  const config = resolveConfig(configWith(run.config()), "The next release", environment);
  return planFor({ config, environment, folder: whole.folder });
}

const heldUp = async (run) => (await run.tasks()).filter(({ error }) => LACKS.test(error));

/** The plan must have read every open task, and have named each that the deploy holds up. */
const deploy = (apply) => async (run) => {
  run.release += 1 + run.chance.below(2);
  const { tasks } = await planOf(run);
  await apply(run.product);
  const withCause = (cause) => tasks.filter(({ impacts }) => impacts.some((each) => each.cause === cause));
  expect([...withCause("unreadable"), ...withCause("replay")]).toEqual([]);
  const named = withCause("missing").map(({ id }) => id);
  expect((await heldUp(run)).filter(({ id }) => !named.includes(id))).toEqual([]);
};

const upgrade = (run) => (task) => run.api.upgrade(task.id, task.upgradeStages.at(-1) ?? null);
const withVersions = (run) => run.tasks("", "id error outdated upgradeStages");

/** Releases that change a tool's input and an agent's stages while tasks are open, and upgrades of those tasks. */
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
  moves: {
    "upgrade a task": async (run) =>
      run.onOneOf(
        (await withVersions(run)).filter(({ outdated }) => outdated),
        upgrade(run),
      ),
  },
  disruptions: {
    async "deploy and upgrade every task"(run) {
      await deploy((product) => product.reload())(run);
      await run.onAll(
        (await withVersions(run)).filter(({ outdated }) => outdated),
        upgrade(run),
      );
    },
    "deploy by a reload": deploy((product) => product.reload()),
    "deploy by a restart": deploy((product) => product.restart()),
  },
  /** Any of the three remedies that such a task names. */
  async attend(run) {
    const lacking = (await withVersions(run)).filter(({ error }) => LACKS.test(error));
    if (run.chance.oneIn(3)) return run.onAll(lacking, upgrade(run));
    if (lacking.length === 0 || run.chance.oneIn(2)) return run.onAll(lacking, ({ id }) => run.api.cancel(id));
    run.release += 1;
    await run.product.reload();
    return true;
  },
};
