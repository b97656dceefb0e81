import { ok } from "node:assert";
import { DECLARE_RESTORED } from "../../../../src/infra/stores/postgres/restores.ts";

/** A restore of a backup that was made this instant, so that the world's books still hold. */
export const restores = {
  prepare(run) {
    run.restores = [];
  },
  disruptions: {
    async "restore a backup"(run) {
      const tasks = (await run.tasks()).map(({ id }) => id);
      await run.api.app.core.sql.query(DECLARE_RESTORED);
      await run.api.app.stop();
      run.restores.push({ tasks, effects: run.world.effects.length });
      await run.product.restart();
    },
  },
  checks: {
    async "after a restore, no earlier task pays without an approval"(run) {
      for (const { tasks, effects } of run.restores) {
        for (const { tool, key, approved } of run.world.effects.slice(effects))
          ok(tool !== "pay" || !tasks.includes(key.split(".")[0]) || approved, `Call ${key} ran unasked.`);
      }
    },
  },
};
