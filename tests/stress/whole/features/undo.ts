import { deepStrictEqual } from "node:assert";

const real = async (run) => (await run.tasks()).filter(({ kind, goal }) => kind === "REAL" && goal !== null);

/** Compensation and rollback, of open and of ended tasks. */
export const undo = {
  disruptions: {
    "undo a task": (run) => run.onOneOf(real(run), ({ id }) => run.api.compensate(id)),
    "roll a task back": (run) =>
      run.onOneOf(real(run), ({ id, revision }) =>
        run.api.query(`mutation { rollbackTask(taskId: "${id}", toRevision: ${run.chance.below(revision)}) { id } }`),
      ),
  },
  checks: {
    async "only a call that had its effect is undone, and only once"({ world }) {
      const keys = world.effects.map(({ key }) => key);
      const undone = keys.filter((key) => key.includes(".undo")).map((key) => key.replace(/\.undo\d+$/, ""));
      deepStrictEqual(
        undone.filter((key, index) => !keys.includes(key) || undone.indexOf(key) !== index),
        [],
      );
    },
  },
};
