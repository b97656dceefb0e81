import { deepStrictEqual, ok } from "node:assert";
import { dumpOf } from "../../../support/audit.ts";
import { guardedMcp, removeCredential, setCredential } from "../../../support/credentials.ts";
import { asks } from "../../../support/scripted-model.ts";
import { answersOf, exportOf } from "../answers.ts";

const MARK = "credentialq";

function setFor(run, subject) {
  const value = `${MARK}-${run.credentials.holders.size}`;
  run.credentials.holders.set(value, subject);
  run.credentials.words.set(subject, run.subjects.find(({ name }) => name === subject)?.word);
  return setCredential(run.api, "crm", value, { subject });
}

/**
 * An irreversible tool that echoes its credential, and an MCP server whose tools differ by account. Subjects get and lose
 * their credentials, and the rest wait until the end.
 */
export const credentials = {
  async prepare(run) {
    const holders = new Map();
    const words = new Map();
    const { url } = await guardedMcp({
      accountOf: (token) => holders.has(token) && (words.get(holders.get(token)) ?? "everyone"),
      toolsOf: (word) => [{ name: "notes", description: `Notes of ${word}.`, annotations: { readOnlyHint: true } }],
    });
    run.credentials = { holders, words, url, uses: [] };
  },
  configure({ config, run }) {
    const headers = { Authorization: { credential: "crm", scheme: "Bearer" } };
    config.mcpServers = { desk: { url: run.credentials.url, headers } };
    config.agents.clerk = { tools: ["desk.notes"] };
    config.tools.crm = {
      input: { type: "object" },
      async run(_input, { credential, idempotencyKey: id, subject, taskId }) {
        const value = await credential("crm");
        run.credentials.uses.push({ id, subject, taskId, value });
        return { signedInWith: value };
      },
    };
  },
  calls: { crm: ({ world }) => ["crm", { record: world.scripts.size }] },
  moves: {
    "set a subject's credential": (run) => setFor(run, run.chance.of(run.subjects).name),
    "start a task with the tools of its own account"(run) {
      const subject = run.chance.of(run.subjects);
      const script = run.newScript(subject, { steps: 0 });
      script.steps.unshift({ reply: () => asks("desk__notes") });
      return run.api.start({ agent: "clerk", goal: script.goal, subject: subject.name });
    },
  },
  disruptions: {
    "remove a subject's credential": (run) =>
      removeCredential(run.api, "crm", { subject: run.chance.of(run.subjects).name }),
  },
  attend: (run) => run.onAll(run.tasks("waitingFor: CREDENTIAL"), () => setFor(run, null)),
  checks: {
    async "a call gets no other subject's credential, and its task has logged the use"(run) {
      const { holders, uses } = run.credentials;
      for (const { id, subject, value } of uses)
        ok([null, subject].includes(holders.get(value)), `${id} got ${value}.`);
      for (const taskId of new Set(uses.map((use) => use.taskId)))
        ok((await run.api.eventTypes(taskId)).includes("CredentialUsed"), `Task ${taskId} has logged no use.`);
    },
    async "a model is shown the tools of no other subject's account"({ world }) {
      for (const prompt of world.prompts) {
        const word = /Notes of (private\d+q)/.exec(prompt)?.[1];
        const script = word && world.scripts.get(/script-\d+/.exec(prompt)?.[0]);
        ok(!script || script.word === word, `${script?.name} was shown the tools of ${word}.`);
      }
    },
    async "no credential is in an answer, an export, a prompt or the database"(run) {
      if (run.credentials.holders.size === 0) return;
      const { prompts } = run.world;
      const places = [
        await answersOf(run),
        await exportOf(run, { what: "events" }),
        prompts,
        await dumpOf(run.product.stores),
      ];
      deepStrictEqual(
        places.map((place) => JSON.stringify(place).includes(MARK)),
        [false, false, false, false],
      );
    },
  },
};
