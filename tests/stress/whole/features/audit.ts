import { deepStrictEqual, equal, ok } from "node:assert";
import { verifyBundle } from "../../../../src/domain/audit/bundle.ts";
import { sealLog, verifyLog, verifyTask } from "../../../support/audit.ts";
import { damagedStreams } from "../../../support/damage.ts";
import { textOnly } from "../../../support/scripted-model.ts";
import { exportOf } from "../answers.ts";

/** Seals, verification and evidence. */
export const audit = {
  moves: {
    "rotate the signing key": (run) => run.api.query("mutation { rotateSigningKey { id } }"),
  },
  checks: {
    async "every task verifies, also as an offline bundle"(run) {
      const { api } = run;
      const { signingKeys } = await api.query("{ signingKeys { id publicKey } }");
      await sealLog(api);
      for (const { id } of await run.tasks("", "id")) {
        deepStrictEqual([id, (await verifyTask(api, id)).problems], [id, []]);
        // A process serves 60 exports a minute.
        run.product.now += 2000;
        const bundle = await exportOf(run, { what: "bundle", task: id });
        equal((await verifyBundle(bundle.split("\n"), signingKeys)).task, id);
      }
    },
    async "the log verifies, and the read models agree with it"({ api }) {
      deepStrictEqual((await verifyLog(api, { deep: true })).problems, []);
    },
    async "no stream has been taken for damaged"({ api }) {
      deepStrictEqual(await damagedStreams(api), []);
    },
    async "each logged request is one that the model got"(run) {
      const sent = new Set(run.world.prompts.map((body) => JSON.stringify(JSON.parse(body).messages)));
      const tasks = await run.tasks("", "id kind goal fork { revision } steps { nodes { request revision } }");
      for (const { id, fork, steps } of tasks.filter(({ kind, goal }) => kind !== "IMPORTED" && goal !== null)) {
        const last = steps.nodes.findLast(({ request, revision }) => request !== revision)?.request;
        if (last === undefined || last <= (fork?.revision ?? -1)) continue;
        ok(
          sent.has(JSON.stringify(textOnly((await run.api.request(id, last)).messages))),
          `Request ${last} of task ${id} is not.`,
        );
      }
    },
  },
};
