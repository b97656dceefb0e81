import { DOMAIN } from "../../../src/domain/features.ts";
import { resolveConfig } from "../../../src/infra/config-file/resolve.ts";
import { AgentCommands } from "../../../src/runtime/agent/commands.ts";
import { agentWorker } from "../../../src/runtime/agent/feature.ts";
import { AgentReader } from "../../../src/runtime/agent/reader.ts";
import { NO_TRACER } from "../../../src/runtime/agent/tracer.ts";
import { AgentVersions } from "../../../src/runtime/agent/versions.ts";
import { Attachments } from "../../../src/runtime/attachments/attachments.ts";
import { SYSTEM_CLOCK } from "../../../src/runtime/core/clock.ts";
import { underDeadline } from "../../../src/runtime/core/deadline.ts";
import { TaskCredentials } from "../../../src/runtime/credentials/access.ts";
import { delegationWorker } from "../../../src/runtime/delegation/handlers.ts";
import { Log } from "../../../src/runtime/log/log.ts";
import { SpendGuard } from "../../../src/runtime/spend/guard.ts";
import { spendWorker } from "../../../src/runtime/spend/worker.ts";
import { Dispatcher } from "../../../src/runtime/task/dispatcher.ts";
import { TaskRepository } from "../../../src/runtime/task/repository.ts";
import { ToolExecutor } from "../../../src/runtime/tools/executor.ts";
import { toolCallsFeature } from "../../../src/runtime/tools/tool-call.ts";
import { Worker } from "../../../src/runtime/worker/worker.ts";
import { workflowsWorker } from "../../../src/runtime/workflows/worker.ts";
import { keyring } from "./keyring.ts";

const QUIET = { debug() {}, info() {}, warn() {} };

/** The real runtime, from commands to worker, on a simulated link and a clock that is off by `skewMs`. */
export async function startProcess({ id, link, skewMs, config, queue, onError }) {
  const {
    deployment,
    settings: { limits },
  } = resolveConfig(config, "The simulation", {});
  const clock = { ...SYSTEM_CLOCK, now: () => Date.now() + skewMs };
  const log = new Log(DOMAIN, link.store, keyring, clock);
  const { bus } = link;
  const [versions, tasks] = [new AgentVersions(log, clock), new TaskRepository(log, { bus })];
  const attachments = new Attachments({ log });
  const parts = {
    ...{ id, log, keyring, bus, versions, tasks, limits, clock },
    deployment: () => deployment,
    attachments,
    credentials: new TaskCredentials({ deployment: () => deployment }),
    reader: new AgentReader(log, tasks, versions, attachments),
    dispatcher: new Dispatcher(tasks, clock),
    tracer: NO_TRACER,
    logger: { ...QUIET, error: ({ err }) => onError(err) },
  };
  const features = [
    agentWorker({ ...parts, deltas: { writer: () => ({ write() {}, end() {}, close() {} }) } }),
    toolCallsFeature({ ...parts, executor: new ToolExecutor(clock, limits.toolResultBytes) }),
    spendWorker(new SpendGuard(parts)),
    delegationWorker(parts),
    workflowsWorker({ ...parts, runUserCode: (clock, _name, ...rest) => underDeadline(clock, ...rest) }),
  ];
  const worker = new Worker({
    ...parts,
    concurrency: 3,
    queue: { take: (request) => link.call(() => queue(request)) },
    boundTo: () => ({ tasks, features }),
  });
  worker.start();
  const commands = new AgentCommands(parts);
  return { ...parts, link, commands };
}
