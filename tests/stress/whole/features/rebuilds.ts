import { deepStrictEqual } from "node:assert";
import { answersOf } from "../answers.ts";

const rebuild = ({ api }) => api.query("mutation { rebuild { events } }");

export const rebuilds = {
  moves: { "rebuild the read models": rebuild },
  checks: {
    async "a rebuild changes no answer"(run) {
      await run.settle();
      const before = await answersOf(run);
      await rebuild(run);
      deepStrictEqual(await answersOf(run), before);
    },
  },
};
