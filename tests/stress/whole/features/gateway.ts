import { deepStrictEqual, equal } from "node:assert";
import { repliesIn } from "../../../support/scripted-model.ts";

const GOAL = "Look this up elsewhere:";
const TOOLS = [{ type: "function", function: { name: "lookup", parameters: { type: "object" } } }];

function answer(request) {
  const [, word] = new RegExp(`^${GOAL} (\\w+)`).exec(request.messages[1].content) ?? [];
  if (!word || repliesIn(request) > 0) return word && `Finished script-0 ${word}`;
  const call = {
    id: "outside01",
    type: "function",
    function: { name: "lookup", arguments: JSON.stringify({ note: word }) },
  };
  return { role: "assistant", content: null, tool_calls: [call] };
}

/** One turn of an agent that runs elsewhere. Each round takes it a turn further, whatever has happened meanwhile. */
async function turn({ api, product }, outsider) {
  const headers = {
    authorization: "Bearer admin",
    "content-type": "application/json",
    ...(product.tenant && { "Perdure-Tenant": product.tenant }),
  };
  const body = JSON.stringify({
    model: "default",
    messages: outsider.messages,
    tools: TOOLS,
    user: outsider.subject?.name,
  });
  const response = await fetch(`${api.url}/v1/chat/completions`, { method: "POST", headers, body });
  const reply = await response.json();
  // A spend cap is reached, or its task has been paused.
  if ([429, 409].includes(response.status)) return;
  equal(response.status, 200, JSON.stringify(reply));
  const { message } = reply.choices[0];
  outsider.messages.push(message, { role: "tool", tool_call_id: "outside01", content: `Found ${outsider.word}.` });
  outsider.tasks.push(response.headers.get("Perdure-Task"));
  outsider.isDone = !message.tool_calls;
}

/** Agents that ask their model through the gateway. Their tasks are forked, cancelled, erased and paid for like any. */
export const gateway = {
  prepare(run) {
    run.outsiders = [];
    run.world.answerers.push(answer);
  },
  moves: {
    async "start an agent elsewhere"(run) {
      const subject = run.someSubject();
      const word = subject?.word ?? "anyone";
      const messages = [
        { role: "system", content: "Follow the script." },
        { role: "user", content: `${GOAL} ${word}` },
      ];
      run.outsiders.push({ subject, word, messages, tasks: [] });
    },
  },
  async afterRound(run) {
    if ([...run.world.held].filter(({ prompt }) => prompt).length >= run.world.concurrency) return;
    const active = run.outsiders.filter(
      ({ isDone, subject }) => !isDone && (!subject || run.subjects.includes(subject)),
    );
    for (const outsider of active) await turn(run, outsider);
    if (active.length > 0) await run.settle();
  },
  checks: {
    async "an agent elsewhere has its call on record, as reported by it"(run) {
      const calls = await run.calls();
      for (const { tasks } of run.outsiders.filter(({ isDone }) => isDone)) {
        const own = calls.filter(({ task, status }) => task.id === tasks.at(-1) && status === "SUCCEEDED");
        deepStrictEqual(
          own.map(({ tool, supplied, task }) => [tool, supplied, task.kind]),
          [["lookup", "reported", "OBSERVED"]],
        );
      }
    },
  },
};
