import { onTrigger } from "../../../support/triggers.ts";

const triggersOf = async ({ api }) => (await api.query("{ triggers { nodes { name } } }")).triggers.nodes;

async function create(run, subject, settings) {
  const { goal } = run.newScript(subject, { depth: 2, steps: run.chance.below(2) });
  await run.api.query("mutation ($input: CreateTriggerInput!) { createTrigger(input: $input) { name } }", {
    input: { name: run.newWord("trigger"), agent: "agent", goal, subject: subject?.name, ...settings },
  });
}

/** Tasks that no caller starts: schedules, runs after other tasks, and follow-ups. */
export const triggers = {
  configure({ agent }) {
    agent.tools.push("add_follow_up");
  },
  calls: {
    "follow up": (run, { subject }) => [
      "add_follow_up",
      { text: run.newScript(subject, { steps: 0 }).goal, due: "90 minutes" },
    ],
  },
  moves: {
    "create a schedule": (run) => create(run, run.someSubject(), { every: "3h" }),
    async "create a trigger that runs after a task"(run) {
      if (run.story.includes("create a trigger that runs after a task")) return false;
      await create(run, undefined, { after: { agent: "staged" } });
    },
    "fire a trigger": (run) => run.onOneOf(triggersOf(run), ({ name }) => onTrigger(run.api, "fire", name, "id")),
  },
  /** Otherwise the work would never be over. */
  async attend(run) {
    const { triggers } = await run.api.query("{ triggers { nodes { name paused } } }");
    const active = triggers.nodes.filter(({ paused }) => !paused);
    return run.onAll(active, ({ name }) => onTrigger(run.api, "pause", name));
  },
};
