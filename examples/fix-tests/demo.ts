import type { Example } from "../local.ts";
import type { Turn } from "../script.ts";

const plan = (phase: string, ...steps: object[]): [string, object] => ["update_plan", { phase, steps }];
const edit = (old: string, text: string): [string, object] => ["edit_file", { path: "stats.mjs", old, new: text }];

/** Its first answer comes too early, so that a check sends it back. */
const TURNS: Turn[] = [
  {
    calls: [
      plan(
        "Finding the cause",
        { id: "find", title: "See what fails", status: "running" },
        { id: "fix", title: "Fix median", after: ["find"] },
      ),
      ["shell", { command: "export NO_COLOR=1; node --test --test-reporter=dot" }],
      ["read_file", { path: "stats.mjs" }],
    ],
  },
  {
    calls: [
      ["update_facts", { facts: [{ text: "median sorts numbers as text", source: "read_file" }] }],
      plan("Fixing", { id: "find", status: "done" }, { id: "fix", status: "running" }),
      edit(".sort()", ".sort((a, b) => a - b)"),
    ],
  },
  { text: '{"fixes": ["Sort by value."]}' },
  {
    calls: [
      edit(
        "sorted[Math.floor(sorted.length / 2)]",
        "(sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2",
      ),
      ["shell", { command: "node --test --test-reporter=dot" }],
    ],
  },
  { calls: [plan("Done", { id: "fix", status: "done" })] },
  { text: '{"fixes": ["Sort by value.", "Take the mean of the middle two."]}' },
];

export default {
  agent: "fix-tests",
  goal: "The tests of this repository fail. Fix the code.",
  config: "perdure.config.ts",
  script: ({ step }) => TURNS[step] ?? { text: "The script has run out." },
} satisfies Example;
