import { expect, onTestFinished, test, vi } from "vitest";
import { ForkStreams } from "../../../src/runtime/log/fork-streams.ts";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { erase, verifyLog } from "../../support/audit.ts";
import { guardedMcp, setCredential } from "../../support/credentials.ts";
import { asks, repliesIn, scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";

/** A conversation of over 1,000 events, whose fold has been saved. */
async function longConversation() {
  // Calls that run together make many events in few appends.
  const looks = (step) => asks(...times(16, (n) => ["look", { step, n }]));
  const model = scripted((request) => (repliesIn(request) < 21 ? looks(repliesIn(request)) : "Done."));
  // The tools of the task's own account have to come back from the fold too.
  const { url } = await guardedMcp({ accountOf: () => "ana" });
  const parts = {
    model,
    tools: { look: { effect: "read", run: () => "Seen." } },
    mcpServers: { crm: { url, headers: { Authorization: { credential: "crm" } } } },
    agent: { tools: ["look", "crm.*"] },
  };
  const api = await launch(parts);
  await setCredential(api, "crm", "the key");
  const task = await api.until(await api.start({ conversation: true, subject: "customer-1" }), "INPUT");
  await api.app.stop();
  const folds = () => sql(api.stores.DATABASE_URL, "select task_id from perdure_ops.folds");
  expect(await folds()).toEqual([{ task_id: task.id }]);
  return { model, task, folds, stores: api.stores, restart: (options) => launch(parts, api.stores, options) };
}

async function goesOn(api, { id }, model) {
  await api.send(id, "More.");
  await api.until(id, "INPUT");
  const { revision } = (await api.events(id)).findLast(({ type }) => type === "ModelRequested");
  expect(await api.request(id, revision)).toEqual(model.requests.at(-1));
}

test("a long task resumes from its saved fold as it would from its stream, and the fold goes with its subject", async () => {
  const { model, task, folds, restart } = await longConversation();
  // The API starts alone, since a projector that was stopped behind the log reads the stream up to where it got.
  const api = await restart({ roles: ["api"] });
  const reads = vi.spyOn(ForkStreams.prototype, "read");
  onTestFinished(() => reads.mockRestore());
  expect(await api.task(task.id)).toEqual(task);
  expect(reads.mock.calls.filter(([stream, from]) => stream.endsWith(task.id) && from > 0 && from < 1000)).toEqual([]);
  await restart({ roles: ["worker", "projector", "scheduler"] });
  await goesOn(api, task, model);
  expect(model.requests.at(-1).tools).toEqual(model.requests[0].tools);
  expect(model.requests[0].tools.map((tool) => tool.function.name)).toContain("crm__whoami");
  expect((await api.eventTypes(task.id)).filter((type) => type === "ToolsListed")).toHaveLength(1);
  expect(await verifyLog(api, { deep: true })).toMatchObject({ ok: true });

  await erase(api, "customer-1");
  expect([await folds(), (await api.task(task.id)).stateBar.includes("Do the work.")]).toEqual([[], false]);
});

test("a task that resumes from its saved fold can be upgraded", async () => {
  const { model, task, restart } = await longConversation();
  const api = await restart();
  await api.reload({ model, agent: { instructions: "Be thorough." } });
  await api.upgrade(task.id);
  await goesOn(api, task, model);
  expect(model.requests.at(-1).messages[0].content).toContain("Be thorough.");
});

test("a saved fold that has been edited is ignored", async () => {
  const { model, task, stores, restart } = await longConversation();
  await sql(
    stores.DATABASE_URL,
    "update perdure_ops.folds set sealed = set_byte(sealed, 99, get_byte(sealed, 99) # 1)",
  );
  const api = await restart();
  expect(await api.task(task.id)).toEqual(task);
  await goesOn(api, task, model);
});
