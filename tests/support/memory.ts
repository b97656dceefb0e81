import { expect } from "vitest";
import { gate } from "./async.ts";
import { asks, completion, repliesIn, scripted, toolResults } from "./scripted-model.ts";

const MEMORY = "id kind key text status importance archivedAs taskId source { type stream }";

/** Each memory is a text, or the fields that differ from a fact of "agent" about "customer-1". */
export async function remember(api, memories, idempotencyKey = null) {
  const inputs = [memories].flat().map((memory) => ({
    agent: "agent",
    subject: "customer-1",
    kind: "FACT",
    ...(typeof memory === "string" ? { text: memory } : memory),
  }));
  const text = `mutation ($inputs: [MemoryInput!]!, $idempotencyKey: String) { remember(memories: $inputs, idempotencyKey: $idempotencyKey) { ${MEMORY} } }`;
  return (await api.query(text, { inputs, idempotencyKey })).remember;
}

export async function recall(api, query, more = {}) {
  const input = { agent: "agent", subject: "customer-1", query, ...more };
  return (
    await api.query(`query ($input: RecallInput!) { recall(input: $input) { memory { ${MEMORY} } } }`, { input })
  ).recall.map(({ memory }) => memory);
}

export const recalled = async (...args) => (await recall(...args)).map(({ text }) => text);

export async function memoriesOf(api, more = {}, finding = null) {
  const filter = { agent: "agent", subject: "customer-1", ...more };
  const text = `query ($filter: MemoryFilter!, $finding: MemoryFinding) { memories(filter: $filter, finding: $finding, first: 1000) { nodes { ${MEMORY} } } }`;
  return (await api.query(text, { filter, finding })).memories.nodes;
}

export const forget = async (api, id) => (await api.query(`mutation { forget(id: "${id}") }`)).forget;

/** Waits until the task has ended and left its memories. */
export async function finished(api, input) {
  const id = await api.start({ subject: "customer-1", ...input });
  await left(api, id);
  return api.task(id);
}

/** A scripted model that makes the calls which the goal lists as JSON, and then repeats their results. */
export const obedient = () =>
  scripted(
    ({ messages }) =>
      messages[1].content.startsWith("[") ? asks(...JSON.parse(messages[1].content.split("\n")[0])) : "Done.",
    (request) => JSON.stringify(toolResults(request)),
  );

/** A scripted model. A task's turns are listed under the first line of its goal, and it ends with "Done.". */
export function playing(plays) {
  const requests = [];
  const complete = async (request) => {
    const goal = request.messages[1].content.split("\n")[0];
    requests.push({ goal, text: JSON.stringify(request.messages) });
    const [, turns = []] = Object.entries(plays).find(([start]) => goal.startsWith(start)) ?? [];
    const turn = turns[repliesIn(request)] ?? "Done.";
    return completion(typeof turn === "function" ? await turn(request) : turn);
  };
  const promptsOf = (start) => requests.filter(({ goal }) => goal.startsWith(start)).map(({ text }) => text);
  return { model: { complete }, promptsOf };
}

/** `hold` gives what `release` is given, and `entered` says that it has been called. */
export function holding() {
  const [entry, exit] = [gate(), gate()];
  const hold = () => {
    entry.open();
    return exit.opened;
  };
  return { hold, entered: entry.opened, release: exit.open };
}

export const brief = ({ text }) => text.replace(/^Task: (.*)\nOutcome:.*/s, "$1");
export const held = async (api, more = {}) => (await memoriesOf(api, { history: true, ...more })).map(brief).sort();
export const left = (api, id) =>
  api.waitFor(id, async () => expect(await api.eventTypes(id)).toContain("MemoriesLeft"));

/** Whether a request comes from extraction or consolidation, and not from the agent. */
export const isHelping = ({ messages }) => messages[0].content.startsWith("You keep an agent's memory");

export const episode = (text, more = {}) => ({ kind: "EPISODE", text, ...more });
