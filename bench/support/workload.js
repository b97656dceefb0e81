// One step is a model call that at once asks for a tool with about 200 B of arguments, then a tool that gives 1 KB.
import { randomBytes } from "node:crypto";

const POOL_CHARS = 2 ** 22;
const encoded = randomBytes(POOL_CHARS).toString("base64");
/** Random words, nearly all different, are the most work for the text index. `BENCH_TEXT=base64` leaves it a fifth of them. */
const pool = Buffer.from(
  process.env.BENCH_TEXT === "base64" ? encoded : encoded.replace(/[\d+/]+/g, " ").toLowerCase(),
);

function randomText(length) {
  const from = Math.floor(Math.random() * POOL_CHARS);
  return pool.toString("latin1", from, from + length);
}

export function modelReply(isDone) {
  if (isDone) return { role: "assistant", content: "Done." };
  const call = { name: "work", arguments: JSON.stringify({ query: randomText(188) }) };
  return { role: "assistant", content: null, tool_calls: [{ id: "call", type: "function", function: call }] };
}

export const toolResult = () => randomText(1024);

/** For Perdure. A goal is "<steps> <name>", and a message "More <steps>". The model counts each task's steps itself, since a summary hides them. */
export function perdureConfig({ model = {}, latencyMs = 0, hasWorkflows = true, ...rest } = {}) {
  const left = new Map();
  async function complete({ messages, tools }) {
    // A task that only warms a process up need not take its time.
    if (latencyMs > 0 && !/^\d+ warm/.test(messages[1].content))
      await new Promise((done) => setTimeout(done, latencyMs));
    if (!tools) return { choices: [{ message: { content: "Work has been done." } }] };
    const [goal, steps] = /^(\d+) \S+/.exec(messages[1].content);
    const [, more] = /^More (\d+)/.exec(messages.at(-1).content) ?? [];
    const step = Number(more ?? left.get(goal) ?? steps);
    if (step > 0) left.set(goal, step - 1);
    else left.delete(goal);
    return {
      choices: [{ message: modelReply(step === 0) }],
      usage: { prompt_tokens: messages.length * 200, completion_tokens: 50 },
    };
  }
  const input = { type: "object", properties: { query: { type: "string" } }, required: ["query"] };
  return {
    models: { default: { complete, ...model } },
    tools: { work: { description: "Does some work.", input, effect: "idempotent", run: toolResult } },
    agents: { bench: { instructions: "Work.", tools: ["work"], budget: { steps: 20_000 } } },
    ...(hasWorkflows && { workflows: { plain: { run: plainSteps }, long: { run: longWorkflow } } }),
    ...rest,
  };
}

/** The same code as in peers/dbos.js. */
async function plainSteps(flow, goal) {
  const steps = Number.parseInt(goal, 10);
  const messages = [{ role: "user", content: "Work." }];
  for (let step = 0; ; step++) {
    messages.push(await flow.step("model", async () => modelReply(step >= steps)));
    if (!messages.at(-1).tool_calls) return messages.at(-1).content;
    messages.push({ role: "tool", content: await flow.step("work", async () => toolResult()) });
  }
}

/** After its steps it makes one more for each signal. */
async function longWorkflow(flow, goal) {
  for (let step = Number.parseInt(goal, 10); step > 0; step--) await flow.step("work", toolResult);
  for (;;) await flow.step(await flow.signal("go"), toolResult);
}
