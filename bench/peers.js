// Perdure, DBOS, LangGraph and bare INSERTs, interleaved on one Postgres server. docs/performance.md has the method.
import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { percentile, rounded, timed } from "./support/figures.js";
import { startPerdure } from "./support/perdure.js";
import { startPostgres } from "./support/postgres.js";
import { busyMs } from "./support/process.js";

const { values: options } = parseArgs({
  options: {
    rounds: { type: "string", default: "5" },
    peers: { type: "string", default: "dbos,langgraph,inserts" },
    profile: { type: "string" },
  },
});
const WORKLOADS = [
  [1, 100],
  [50, 20],
];
const WARM_ROUNDS = 3;

async function startPeer(name, url) {
  const child = fork(join(import.meta.dirname, "peers", "host.js"), [name, url], {
    env: { PATH: process.env.PATH, BENCH_TEXT: process.env.BENCH_TEXT },
  });
  const failed = once(child, "exit").then(() => Promise.reject(new Error(`${name} has stopped.`)));
  const answer = () => Promise.race([once(child, "message"), failed]);
  await answer();
  return {
    run: (tasks, steps) => child.send({ tasks, steps }) && answer(),
    stop: () => child.kill() && failed.catch(() => {}),
  };
}

const postgres = await startPostgres();
const systems = {};
try {
  const node = options.profile ? ["--cpu-prof", `--cpu-prof-dir=${options.profile}`] : [];
  systems.perdure = await startPerdure({}, { env: { DATABASE_URL: await postgres.database("ours") }, node });
  systems["perdure workflow"] = { run: (tasks, steps) => systems.perdure.run(tasks, steps, "plain"), stop() {} };
  for (const name of options.peers.split(",").filter(Boolean))
    systems[name] = await startPeer(name, await postgres.database(name));

  const series = () => WORKLOADS.map(() => Object.fromEntries(Object.keys(systems).map((name) => [name, []])));
  const [rates, loads] = [series(), series()];
  for (let round = -WARM_ROUNDS; round < Number(options.rounds); round++) {
    for (const [index, [tasks, steps]] of WORKLOADS.entries()) {
      for (const [name, system] of Object.entries(systems)) {
        const busyBefore = busyMs();
        const ms = await timed(() => system.run(tasks, steps));
        if (round >= 0) {
          rates[index][name].push((tasks * steps * 1000) / ms);
          loads[index][name].push((busyMs() - busyBefore) / ms);
        }
        await sleep(200);
      }
    }
  }

  console.log(`Node.js ${process.version}, Postgres ${JSON.stringify(postgres.settings)}`);
  for (const [index, [tasks, steps]] of WORKLOADS.entries()) {
    const rows = Object.entries(rates[index]).map(([name, each]) => {
      const [median, least, most] = [0.5, 0, 1].map((share) => rounded(percentile(each, share), 0));
      const [agent, workflow] = ["perdure", "perdure workflow"].map((ours) =>
        rounded(percentile(rates[index][ours], 0.5) / median, 2),
      );
      const cores = rounded(percentile(loads[index][name], 0.5), 2);
      return [
        name,
        { median, least, most, "our agent is, times": agent, "our workflow is, times": workflow, "cores busy": cores },
      ];
    });
    console.log(`Steps a second, ${tasks} x ${steps} steps`);
    console.table(Object.fromEntries(rows));
  }
} finally {
  await Promise.all(Object.values(systems).map((system) => system.stop()));
  await postgres.stop();
}
