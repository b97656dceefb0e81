/** Children and grandchildren, which follow scripts of their own. */
export const delegation = {
  configure({ config, agent }) {
    agent.delegates = ["helper"];
    config.agents.helper = { instructions: "Help." };
  },
  calls: {
    delegate(run, { subject, depth, word }) {
      if (depth >= 2) return ["lookup", { note: word }];
      const { goal } = run.newScript(subject, { depth: depth + 1, steps: run.chance.below(3) });
      return ["delegate", { agent: "helper", goal }];
    },
  },
};
