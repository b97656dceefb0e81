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

/** Sends a message. Gives how soon the first request was logged, and the mean time of a step. */
async function more(server, id, steps) {
  const sentAt = Date.now();
  const { revision } = await server.query(
    `mutation { sendMessage(taskId: "${id}", text: "More ${steps}") { revision } }`,
  );
  await server.untilEnded(id, 500);
  const times = (await eventsOf(server, id, revision, 1000))
    .filter(({ type }) => type === "ModelRequested")
    .map(({ at }) => Date.parse(at));
  return { resumeMs: times[0] - sentAt, stepMs: (times.at(-1) - times[0]) / (times.length - 1) };
}

export async function longTask(env) {
  const server = await startPerdure({ model: { contextTokens: 32_000 } }, { env });
  const begun = async (steps) => {
    const id = await server.start(steps, { conversation: true });
    await server.untilEnded(id, 500);
    return id;
  };
  try {
    const id = await begun(4500);
    const [early, late, resumes] = [[], [], []];
    for (let round = 0; round < 11; round++) {
      early.push((await more(server, await begun(0), 100)).stepMs);
      late.push((await more(server, id, 100)).stepMs);
    }
    await more(server, id, 4400);
    for (let round = 0; round < 5; round++) {
      await server.caughtUp();
      await server.restart();
      resumes.push((await more(server, id, 40)).resumeMs);
    }
    return {
      "around step 50, ms": rounded(percentile(early, 0.5), 2),
      "around step 5,000, ms": rounded(percentile(late, 0.5), 2),
      ratio: rounded(percentile(late, 0.5) / percentile(early, 0.5), 2),
      "resuming 10,000 steps after a restart, median ms": percentile(resumes, 0.5),
      "slowest ms": percentile(resumes, 1),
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
      const grown = (await sizes()).map(({ name, bytes }) => [
        name,
        (bytes - before.get(name)) / (tasks * steps * 1000),
      ]);
      rows[`${tasks} x ${steps}`] = {
        "KB a step": rounded(grown.reduce((sum, [, kb]) => sum + kb, 0)),
        ...Object.fromEntries(
          grown.filter(([, kb]) => kb > 0.15).map(([name, kb]) => [name.replace("perdure_", ""), rounded(kb)]),
        ),
      };
    }
    return rows;
  } finally {
    await server.stop();
  }
}
