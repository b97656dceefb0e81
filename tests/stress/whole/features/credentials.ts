import { deepStrictEqual, ok } from "node:assert";
import { dumpOf } from "../../../support/audit.ts";
import { removeCredential, setCredential } from "../../../support/credentials.ts";
import { answersOf, exportOf } from "../answers.ts";

const MARK = "credentialq";

function setFor(run, subject) {
  const value = `${MARK}-${run.credentials.holders.size}`;
  run.credentials.holders.set(value, subject);
  return setCredential(run.api, "crm", value, { subject });
}

/** An irreversible tool that echoes its credential. Subjects get and lose theirs, and the rest wait until the end. */
export const credentials = {
  prepare(run) {
    run.credentials = { holders: new Map(), uses: [] };
  },
  configure({ config, run }) {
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
  moves: { "set a subject's credential": (run) => setFor(run, run.chance.of(run.subjects).name) },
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
