import { setTimeout as sleep } from "node:timers/promises";
import { percentile, rounded } from "../support/figures.js";
import { startPerdure } from "../support/perdure.js";
import { sql } from "../support/postgres.js";

const SUBSCRIBERS = 1000;
const APPENDS = 50;

/** Each has a connection of its own. A signal is one event, sent to a task that waits. */
export async function subscribers(env) {
  const server = await startPerdure({}, { env });
  const commits = async () => {
    await sleep(11_000);
    return Number(
      (await sql(env.DATABASE_URL, "select xact_commit from pg_stat_database where datname = current_database()"))[0]
        .xact_commit,
    );
  };
  const rows = {};
  try {
    for (const [tasks, each] of [
      [1, 1],
      [100, SUBSCRIBERS / 100],
      [1, SUBSCRIBERS],
    ]) {
      const ids = await Promise.all(Array.from({ length: tasks }, () => server.start(0, { conversation: true })));
      await Promise.all(ids.map((id) => server.untilEnded(id)));
      let [sentAt, delays] = [0, []];
      const clients = ids.flatMap((id) =>
        Array.from({ length: each }, () => {
          const client = server.connect({ retryAttempts: 0 });
          const next = ({ data }) =>
            data.taskEvents.type === "SignalReceived" && delays.push(performance.now() - sentAt);
          client.subscribe(
            { query: `subscription { taskEvents(taskId: "${id}") { revision type at } }` },
            { next, error: console.error, complete() {} },
          );
          return client;
        }),
      );
      const before = await commits();
      for (let n = -10; n < APPENDS; n++) {
        if (n === 0) delays = [];
        const expected = delays.length + each;
        sentAt = performance.now();
        await server.query(`mutation { signalTask(taskId: "${ids.at(n % tasks)}", name: "tick") { id } }`);
        do await sleep(100);
        while (delays.length < expected);
      }
      const [p50, p99] = [0.5, 0.99].map((share) => rounded(percentile(delays, share)));
      rows[`${each} on each of ${tasks} tasks`] = {
        "p50, ms": p50,
        "p99, ms": p99,
        "queries meanwhile": (await commits()) - before,
      };
      await Promise.all(clients.map((client) => client.dispose()));
    }
    return rows;
  } finally {
    await server.stop();
  }
}
