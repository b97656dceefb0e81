import { deepStrictEqual, equal, ok } from "node:assert";
import { dryRun, retry, startBulk, stopBulk } from "../../../support/bulk.ts";
import { first } from "../../../support/tenants.ts";

async function begin(run, kind, filter, more = {}) {
  if ((await dryRun(run.api, kind, filter, more)).length === 0) return false;
  const { id } = await startBulk(run.api, kind, filter, more);
  if (run.chance.oneIn(5)) await stopBulk(run.api, id);
}

function filtered({ world, response }) {
  world.reply(response, "", { finish: "content_filter" });
  return true;
}

const failed = (run) => run.tasks("status: [FAILED]");

/** Actions on many tasks, which the scheduler carries out as a round settles, and retries. */
export const bulk = {
  prepare(run) {
    run.bulkRounds = 0;
  },
  moves: {
    "resume all paused tasks": (run) => begin(run, "RESUME", {}, { all: true }),
    "raise an agent's budgets": (run) => begin(run, "RAISE_BUDGET", { agent: "staged" }, { budget: { steps: 80 } }),
    "upgrade all open tasks": (run) => begin(run, "UPGRADE", {}, { all: true }),
    "retry all failed tasks": (run) => begin(run, "RETRY", {}, { all: true }),
    "retry a task": (run) => run.onOneOf(failed(run), ({ id }) => retry(run.api, id)),
  },
  disruptions: {
    "pause all that wait for an approval": (run) => begin(run, "PAUSE", { waitingFor: "APPROVAL" }),
    "cancel a subject's tasks": (run) =>
      run.onOneOf(run.subjects, async ({ name, word }) => {
        const hasTasks = (await run.tasks(`subject: "${name}"`, "id")).length > 0;
        return hasTasks && begin(run, "CANCEL", { subject: name }, { reason: `Asked for by ${word}.` });
      }),
  },
  /** Few tasks fail by chance, so one round begins a task that will, and a later one retries all that have. */
  async afterRound(run) {
    run.bulkRounds++;
    if (!run.mix.includes(bulk)) return;
    if (run.bulkRounds === 2) {
      const subject = run.someSubject();
      const { goal, steps } = run.newScript(subject, { steps: 1 });
      steps.at(-1).mishap = filtered;
      await run.api.start({ goal, subject: subject?.name });
    } else if (run.bulkRounds === 10) await begin(run, "RETRY", {}, { all: true });
    else return;
    await run.settle();
  },
  mishaps: {
    "a reply that the provider filters, which fails the task": filtered,
  },
  checks: {
    async "every bulk action has ended, and counts exactly the tasks that it changed"(run) {
      const causes = [];
      for (const { id, fork } of await run.tasks()) {
        const own = (await run.api.events(id)).filter(({ revision }) => revision > (fork?.revision ?? -1));
        causes.push(...new Set(own.map(({ causationId }) => causationId)));
      }
      const { bulkActions, events } = await run.api.query(`{
        bulkActions { nodes { status total changed skipped failed } }
        events(filter: { type: ["BulkActionStarted"] }) { nodes { id } } }`);
      for (const [index, { status, total, changed, skipped, failed }] of bulkActions.nodes.entries()) {
        ok(status === "STOPPED" || (status === "DONE" && changed + skipped + failed === total), status);
        equal(causes.filter((cause) => cause === events.nodes[index].id).length, changed);
      }
    },
    async "a retried task has one live fork of that name"(run) {
      for (const { id, goal, retriedAs } of await run.tasks("retried: true", "id goal retriedAs")) {
        if (goal === null) continue;
        const { fork } = await first(run.api, `{ task(id: "${retriedAs}") { fork { parentId tools } } }`);
        deepStrictEqual(fork, { parentId: id, tools: "LIVE" });
      }
    },
  },
};
