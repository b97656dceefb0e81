import { ok } from "node:assert";
import { fork } from "../../../support/forks.ts";
import { memoriesOf } from "../answers.ts";

const KEYS = [undefined, "employer", "city"];

const newFact = (run, word) => `${word} has ${run.newWord("fact")}.`;

async function currentFacts(run) {
  const listed = (await memoriesOf(run)).flatMap(({ memories }) => memories.nodes);
  return listed.filter(({ kind, status }) => kind === "FACT" && status === "CURRENT");
}

async function forget(run, { id, text }) {
  const existing = new Set((await run.tasks("", "id")).map((task) => task.id));
  await run.api.query(`mutation { forget(id: "${id}") }`);
  run.forgotten.push({ word: /fact\d+q/.exec(text)[0], existing });
}

/** A source in a task is an event of that task's history, and one reply there may state several facts. */
const withoutTaskHistory = (memory) => (memory.taskId ? { ...memory, source: null } : memory);

/** A task that began as a copy of another, or was begun by one that did, has that task's history, which keeps its text. */
function inheritsHistory(task, all, existing) {
  if (existing.has(task.id) || task.fork) return true;
  const parent = all.find(({ id }) => id === task.parent?.id);
  return parent !== undefined && inheritsHistory(parent, all, existing) && parent.fork !== null;
}

/** Facts that people, tools and extraction store, and that tasks repeat in their answers and so in their episodes. */
export const memory = {
  prepare(run) {
    run.forgotten = [];
    run.world.answerers.push(({ messages }) => {
      if (!messages[0].content.startsWith("You keep an agent's memory.")) return;
      const word = /private\d+q/.exec(messages[1].content)?.[0];
      return JSON.stringify({ memories: word ? [{ kind: "fact", text: newFact(run, word), item: 1 }] : [] });
    });
  },
  configure({ agent, run }) {
    agent.memory = { extract: run.mix.includes(memory), consolidate: false };
  },
  calls: {
    remember: (run, { word }, key = run.chance.of(KEYS)) => {
      return () => ["remember", { kind: "fact", text: newFact(run, word), key }];
    },
    recall: (_run, { word }) => ["recall", { query: word }],
  },
  moves: {
    async "store or correct a fact"(run) {
      const subject = run.someSubject();
      const text = newFact(run, subject?.word ?? "anyone");
      await run.api.query("mutation ($all: [MemoryInput!]!) { remember(memories: $all) { id } }", {
        all: [{ agent: "agent", kind: "FACT", subject: subject?.name, key: run.chance.of(KEYS), text }],
      });
    },
  },
  disruptions: {
    "forget a fact": (run) => run.onOneOf(currentFacts(run), (fact) => forget(run, fact)),
    async "forget a fact, and fork live where a task stated it"(run) {
      const stated = (await currentFacts(run)).filter(({ taskId }) => taskId !== null);
      return run.onOneOf(stated, async (fact) => {
        await forget(run, fact);
        await fork(run.api, fact.taskId, { tools: "LIVE", atRevision: fact.source.revision });
      });
    },
  },
  checks: {
    async "a forgotten fact is in no memory"(run) {
      for (const { word } of run.forgotten) {
        const found = (await memoriesOf(run, word)).flatMap(({ memories, recall }) => [...memories.nodes, ...recall]);
        const kept = found.find((each) => JSON.stringify(withoutTaskHistory(each)).includes(word));
        ok(!kept, `${word} is in ${JSON.stringify(kept)}`);
      }
    },
    async "a forgotten fact is in no later task's prompt"(run) {
      const all = await run.tasks();
      for (const { word, existing } of run.forgotten) {
        for (const task of all.filter((each) => !inheritsHistory(each, all, existing))) {
          for (const { request } of (await run.api.fields(task.id, "steps { nodes { request } }")).steps.nodes) {
            const prompt = JSON.stringify(await run.api.request(task.id, request));
            ok(!prompt.includes(word), `${word} is in request ${request} of ${JSON.stringify(task)}`);
          }
        }
      }
    },
  },
};
