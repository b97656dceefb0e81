import { deepStrictEqual, equal, ok } from "node:assert";
import { verifyBundle } from "../../../../src/domain/audit/bundle.ts";
import { verifyPeriod } from "../../../../src/domain/audit/period/check.ts";
import { tokenCheck } from "../../../../src/infra/audit/authority.ts";
import { eventsWhere, exported, sealLog, verifyLog, verifyTask } from "../../../support/audit.ts";
import { damagedStreams } from "../../../support/damage.ts";
import { textOnly } from "../../../support/scripted-model.ts";
import { exportOf } from "../answers.ts";

/** Seals, verification and evidence. */
export const audit = {
  configure({ config }) {
    config.audit = { ...config.audit, verify: { cron: "@hourly" } };
  },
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
    async "a period package verifies offline, and has every task"(run) {
      const { whole } = run.product;
      run.product.now += 2000;
      const { text } = await exported(whole, { what: "period", since: "2031-01-01" });
      const { signingKeys } = await whole.query("{ signingKeys { id publicKey } }");
      const { tasks } = await verifyPeriod(text.split("\n"), signingKeys, tokenCheck([]));
      deepStrictEqual(
        (await run.tasks("", "id")).filter(({ id }) => !tasks.includes(id)),
        [],
      );
    },
    async "no scheduled verification has found a problem"(run) {
      run.product.now += 3_600_000;
      await run.product.jobs.find(({ name }) => name === "verify the log").run(new AbortController().signal);
      const results = await eventsWhere(run.product.whole, { type: ["LogVerified"] });
      ok(results.length > 0);
      deepStrictEqual(
        results.flatMap(({ content }) => content.problems),
        [],
      );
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
