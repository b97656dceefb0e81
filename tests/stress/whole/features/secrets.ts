import { ok } from "node:assert";
import { z } from "zod";
import { answersOf, exportOf } from "../answers.ts";

/** A tool that echoes the master key, in its result or in its error. */
export const secrets = {
  configure({ config, run }) {
    config.tools.echo = {
      input: z.object({ fails: z.boolean() }),
      effect: "read",
      retries: 0,
      run({ fails }) {
        const text = `The key is ${run.product.stores.PERDURE_MASTER_KEY}.`;
        return fails ? Promise.reject(new Error(text)) : { text };
      },
    };
  },
  calls: {
    echo: ({ chance }) => ["echo", { fails: chance.of([true, false]) }],
  },
  checks: {
    async "the master key is in no answer, export or prompt"(run) {
      const shown = [await answersOf(run), await exportOf(run, { what: "events" }), run.world.prompts];
      ok(!JSON.stringify(shown).includes(run.product.stores.PERDURE_MASTER_KEY));
    },
  },
};
