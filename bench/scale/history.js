import { setTimeout as sleep } from "node:timers/promises";
import { percentile, rounded } from "../support/figures.js";
import { startPerdure } from "../support/perdure.js";
import { sql } from "../support/postgres.js";

async function eventsOf(server, id, afterRevision, first) {
  return (
    await server.query(
      `{ task(id: "${id}") { events(afterRevision: ${afterRevision}, first: ${first}) { nodes { type at data } } } }`,
    )
  ).events.nodes;
}

/** The mean time of about 100 steps around that one. */
async function stepMs(server, id, step) {
  const replies = (await eventsOf(server, id, (step - 50) * 5, 500)).filter(({ type }) => type === "ModelReplied");
  return (Date.parse(replies.at(-1).at) - Date.parse(replies[0].at)) / (replies.length - 1);
}

export async function longTask(env) {
  const server = await startPerdure({ model: { contextTokens: 32_000 } }, { env });
  try {
    for (let round = 0; round < 3; round++) await server.run(20, 50);
    const id = await server.start(10_000, { conversation: true });
    await server.untilEnded(id, 1000);
    const [early, late] = [await stepMs(server, id, 50), await stepMs(server, id, 5000)];
    const resumes = [];
    for (let round = 0; round < 3; round++) {
      await server.caughtUp();
      await server.restart();
      const sentAt = Date.now();
      const { revision } = await server.query(`mutation { sendMessage(taskId: "${id}", text: "Go on.") { revision } }`);
      let request;
      for (; !request; await sleep(200))
        request = (await eventsOf(server, id, revision, 5)).find(({ type }) => type.endsWith("Requested"));
      resumes.push(Date.parse(request.at) - sentAt);
      await server.untilEnded(id);
    }
    return {
      "step 50, ms": rounded(early, 2),
      "step 5,000, ms": rounded(late, 2),
      ratio: rounded(late / early, 2),
      "resuming 10,000 steps in a new process, ms": percentile(resumes, 0.5),
    };
  } finally {
    await server.stop();
  }
}

export async function storage(env) {
  const server = await startPerdure({ model: { contextTokens: 32_000 } }, { env, node: ["--max-old-space-size=256"] });
  const sizes = () =>
    sql(
      env.DATABASE_URL,
      "select schemaname || '.' || relname as name, pg_total_relation_size(relid)::float8 as bytes from pg_stat_user_tables",
    );
  const rows = {};
  try {
    for (const [tasks, steps] of [
      [100, 100],
      [10, 1000],
      [400, 100],
    ]) {
      const before = new Map((await sizes()).map(({ name, bytes }) => [name, bytes]));
      await server.run(tasks, steps);
      await server.caughtUp();
      const grown = (await sizes()).map(({ name, bytes }) => [
        name,
        (bytes - before.get(name)) / (tasks * steps * 1000),
      ]);
      const { events, seconds } = await server.query("mutation { rebuild { events seconds } }");
      rows[`${tasks} x ${steps}`] = {
        "KB a step": rounded(grown.reduce((sum, [, kb]) => sum + kb, 0)),
        ...Object.fromEntries(
          grown.filter(([, kb]) => kb > 0.15).map(([name, kb]) => [name.replace("perdure_", ""), rounded(kb)]),
        ),
        "rebuilt events": events,
        "a second": Math.round(events / seconds),
      };
    }
    return rows;
  } finally {
    await server.stop();
  }
}
