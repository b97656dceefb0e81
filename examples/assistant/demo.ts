import type { Example } from "../local.ts";

export default {
  agent: "assistant",
  subject: "demo-user",
  before: ["I work at Acme.", "I now work at Globex."],
  goal: "Where do I work?",
  config: "perdure.config.yaml",
  // It knows only what its request holds, as a model does.
  script({ goal, opening, step }) {
    const told = /work at (\w+)/.exec(goal)?.[1];
    if (told && step === 0)
      return { calls: [["remember", { kind: "fact", key: "employer", text: `Works at ${told}.` }]] };
    if (told) return { text: "Noted." };
    const known = [...opening.matchAll(/works? at (\w+)/gi)].map(([, name]) => name);
    return {
      text: known.length > 0 ? `You work at ${[...new Set(known)].join(" or ")}.` : "I have no memory of that.",
    };
  },
} satisfies Example;
