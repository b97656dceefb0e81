import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { startServer } from "./server.js";

/** A server that runs the workload, with a client of it. */
export async function startPerdure(settings, options) {
  const workload = JSON.stringify(new URL("workload.js", import.meta.url).pathname);
  const server = await startServer(
    `import { perdureConfig } from ${workload}; export default perdureConfig(${JSON.stringify(settings)});`,
    options,
  );

  const socket = server.connect({ lazyCloseTimeout: 2000 });
  const start = async (steps, more = {}) => {
    const input = { agent: "bench", goal: `${steps} ${randomUUID()}`, ...more };
    return (await server.query("mutation ($input: StartTaskInput!) { startTask(input: $input) { id } }", { input })).id;
  };
  const count = async (status, otherFilters = "") =>
    (
      await server.queryWhenCaughtUp(
        `{ tasks(filter: { status: [${status}] ${otherFilters} }, first: 0) { totalCount } }`,
      )
    ).totalCount;

  async function untilEnded(id, everyMs = 100) {
    const status = async () => (await server.query("query ($id: ID!) { task(id: $id) { status } }", { id })).status;
    while (["QUEUED", "RUNNING"].includes(await status())) await sleep(everyMs);
  }

  /** Ends when a list shows every task complete and every read model has caught up, so all of them are paid for. */
  async function run(tasks, steps, agent = "bench") {
    const ids = await Promise.all(Array.from({ length: tasks }, () => start(steps, { agent })));
    // A step is five events of an agent and two of a workflow, so this hears only of the last task's end.
    const query = `subscription { taskEvents(taskId: "${ids.at(-1)}", afterRevision: ${(agent === "bench" ? 5 : 2) * steps}) { type } }`;
    for await (const { data } of socket.iterate({ query })) if (data.taskEvents.type === "TaskCompleted") break;
    for (let open = 1; open > 0; ) open = await count("QUEUED, RUNNING, WAITING, PAUSED, FAILED");
    await server.caughtUp();
  }

  /** Like `run`, for many tasks that take a while. Its lists show how fresh the read models stay meanwhile. */
  async function runCrowd(tasks, steps, name = "") {
    const wanted = (await count("COMPLETED")) + tasks;
    let left = tasks;
    const client = async () => {
      while (left-- > 0) await start(steps, { goal: `${steps} ${name}${randomUUID()}` });
    };
    await Promise.all(Array.from({ length: 50 }, client));
    while ((await count("COMPLETED")) < wanted) await sleep(500);
    await server.caughtUp();
  }

  return Object.assign(server, { start, count, untilEnded, run, runCrowd });
}
