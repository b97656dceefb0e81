import { deepStrictEqual, ok } from "node:assert";

const CALL = "id status version labels contradicted";
const ENTRY = `revision sentence text reasoning costUsd calls { ${CALL} } spans { from until } events { sentence } child { id }`;

/** Reads a story from its end, in pages so small that many calls are settled on a later page than their own. */
async function storyOf({ api }, { id, revision }) {
  const entries = [];
  for (let after = null, more = true; more; ) {
    const args = `first: 4, newestFirst: true, after: ${JSON.stringify(after)}`;
    const { story } = await api.fields(
      id,
      `story(${args}) { nodes { ${ENTRY} } pageInfo { hasNextPage endCursor } }`,
      revision,
    );
    entries.push(...story.nodes);
    ({ endCursor: after, hasNextPage: more } = story.pageInfo);
  }
  return entries.reverse();
}

export const story = {
  checks: {
    async "a task's story has all of its calls as they stand, and all of its cost"(run) {
      for (const task of await run.tasks("", "id revision usage { costUsd }")) {
        const entries = await storyOf(run, task);
        const { toolCalls } = await run.api.fields(
          task.id,
          `toolCalls(first: 1000) { nodes { ${CALL} } }`,
          task.revision,
        );
        deepStrictEqual(
          entries.flatMap(({ calls }) => calls),
          toolCalls.nodes,
        );
        const told = entries.reduce((sum, { costUsd }) => sum + (costUsd ?? 0), 0);
        ok(
          Math.abs(told - (task.usage.costUsd ?? 0)) < 1e-9,
          `The story of ${task.id} costs ${told}, and the task ${task.usage.costUsd}.`,
        );
        const sentences = entries.flatMap((entry) => [entry, ...entry.events]).map(({ sentence }) => sentence);
        deepStrictEqual(
          sentences.filter((sentence) => !sentence.endsWith(".") || /undefined|null/.test(sentence)),
          [],
        );
      }
    },
  },
};
