import type { Example } from "../local.ts";

/** Made up for this example. */
const PAGES = {
  "/backups": "A backup is taken at 02:00 each night, and kept for 35 days.",
  "/restores": "The last restore drill took nine minutes.",
};

export default {
  agent: "planner",
  goal: "If our database were lost today, what would we lose, and how long would we be down?",
  config: "perdure.config.yaml",
  environment: (url) => ({ LIBRARY_URL: url }),
  routes: {
    "/": () => Object.keys(PAGES),
    ...Object.fromEntries(Object.entries(PAGES).map(([path, text]) => [path, () => text])),
  },
  // Its first report names no source, so the reviewer sends it back.
  script({ system, goal, opening, results, step }) {
    if (system.includes("Split the question")) return { text: '{"topics": ["backups", "restores"]}' };
    if (system.includes("Approve a report")) {
      return {
        text: JSON.stringify(
          goal.includes("http") ? { approved: true } : { approved: false, feedback: "No claim names its source." },
        ),
      };
    }
    const library = /index is at (\S+)\/\./.exec(system)?.[1];
    if (library)
      return step === 0
        ? { calls: [["read_page", { url: `${library}/${goal}` }]] }
        : { text: `${results[0]} (${library}/${goal})` };
    const topics: string[] = JSON.parse(/\{"topics".*\}/.exec(opening)?.[0] ?? "{}").topics;
    if (step === 0) return { calls: topics.map((topic) => ["delegate", { agent: "researcher", goal: topic }]) };
    return { text: results.map((result) => (step === 1 ? result.replace(/ \(http.*/, "") : result)).join(" ") };
  },
} satisfies Example;
