import { deepStrictEqual, ok } from "node:assert";
import { replayOf } from "../../../support/workflows.ts";

const QUESTION = "Sum this up:";

async function run(flow, { word, course, help }) {
  const note = await flow.step(`note for ${word}`, () => word, { effect: "read" });
  const { baseURL, fetch } = flow.openai();
  const messages = [
    { role: "system", content: "Be brief." },
    { role: "user", content: `${QUESTION} ${note}` },
  ];
  const reply = await (
    await fetch(`${baseURL}/chat/completions`, { method: "POST", body: JSON.stringify({ messages }) })
  ).json();
  const first = await Promise.race([flow.signal("paid").then(() => "signal"), flow.sleep("1h").then(() => "timer")]);
  await Promise.allSettled([
    flow.tool("pay", { note: `${note} ${first}`, course }),
    help && flow.agent("helper", help),
  ]);
  return { summary: reply.choices[0].message.content };
}

/** A workflow with a step, a model, a race, a payment and a child. Every other feature acts on it as on any task. */
export const workflows = {
  prepare({ world }) {
    world.answerers.push(
      ({ messages }) => messages[1].content.startsWith(QUESTION) && `In short, ${messages[1].content}`,
    );
  },
  configure({ config }) {
    config.workflows = { process: { tools: ["pay"], delegates: ["helper"], run } };
  },
  moves: {
    async "start a workflow"(run) {
      const subject = run.someSubject();
      const { goal, word } = run.newScript(subject, { depth: 1 });
      const input = {
        word,
        course: run.chance.of(["lands", "is slow", "lands and throws"]),
        help: run.chance.oneIn(2) ? goal : null,
      };
      await run.api.start({ agent: "process", goal: null, input, subject: subject?.name });
    },
  },
  checks: {
    async "every workflow replays, and one that completed has its result"(run) {
      for (const { id, goal, status, result } of await run.tasks('agent: "process"', "id goal status result")) {
        if (goal === null) continue;
        deepStrictEqual((await replayOf(run.api, id)).changes, [], id);
        ok(
          status !== "COMPLETED" || result.summary.includes(QUESTION),
          `Task ${id} returned ${JSON.stringify(result)}.`,
        );
      }
    },
  },
};
