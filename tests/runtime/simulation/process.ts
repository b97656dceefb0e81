import { resolveConfig } from "../../../src/infra/config/resolve.ts";
import { AgentVersions } from "../../../src/runtime/agent/versions.ts";
import { Feed } from "../../../src/runtime/log/feed.ts";
import { Log } from "../../../src/runtime/log/log.ts";
import { SpendGuard } from "../../../src/runtime/spend/guard.ts";
import { TaskCommands } from "../../../src/runtime/task/commands.ts";
import { Dispatcher } from "../../../src/runtime/task/dispatcher.ts";
import { TaskReader } from "../../../src/runtime/task/reader.ts";
import { TaskRepository } from "../../../src/runtime/task/repository.ts";
import { ToolExecutor } from "../../../src/runtime/tools/executor.ts";
import { NO_TRACER } from "../../../src/runtime/worker/tracer.ts";
import { Worker } from "../../../src/runtime/worker/worker.ts";
import { keyring } from "./keyring.ts";

const QUIET = { debug() {}, info() {}, warn() {} };

/** The real runtime, from commands to worker, on a simulated link and a clock that is off by `skewMs`. */
export async function startProcess({ id, link, skewMs, config, queue, onError }) {
  const {
    deployment,
    settings: { limits },
  } = resolveConfig(config, "The simulation", {});
  const now = () => Date.now() + skewMs;
  const log = new Log(link.store, keyring);
  const [feed, versions, tasks] = [new Feed(link.store), new AgentVersions(log, now), new TaskRepository(log)];
  const parts = {
    ...{ id, log, keyring, feed, versions, tasks, limits, now },
    deployment: () => deployment,
    reader: new TaskReader(log, tasks, versions),
    logger: { ...QUIET, error: ({ err }) => onError(err) },
  };
  const worker = new Worker({
    ...parts,
    concurrency: 3,
    queue: { take: (request) => link.call(() => queue(request)) },
    executor: new ToolExecutor(limits.toolResultBytes),
    spend: new SpendGuard(parts),
    tracer: NO_TRACER,
    deltas: { writer: () => ({ write() {}, end() {} }) },
  });
  await feed.start();
  link.hasStarted = true;
  worker.start();
  const commands = new TaskCommands({
    ...parts,
    dispatcher: new Dispatcher(tasks, worker, now),
    jsonDepth: limits.jsonDepth,
  });
  return { ...parts, link, commands };
}
