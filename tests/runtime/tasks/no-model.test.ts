import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { MAX_JSON_LIMITS } from "../../../src/domain/core/json-size.ts";
import { taskStream } from "../../../src/domain/log/streams.ts";
import { approveCall } from "../../../src/domain/task/approvals.ts";
import { requestCalls } from "../../../src/domain/task/call-attempts.ts";
import { composeDomain } from "../../../src/domain/task/feature.ts";
import { completeTask } from "../../../src/domain/task/lifecycle.ts";
import { AT_ONCE } from "../../../src/domain/task/policy.ts";
import { startTask } from "../../../src/domain/task/start.ts";
import { stateBar } from "../../../src/domain/task/state-bar.ts";
import { statusOf } from "../../../src/domain/task/status.ts";
import { initialState } from "../../../src/domain/task/task.ts";
import { ONE_APPROVER } from "../../../src/domain/task/tool-rules.ts";
import { Log } from "../../../src/runtime/log/log.ts";
import { TaskCommands } from "../../../src/runtime/task/commands.ts";
import { Dispatcher } from "../../../src/runtime/task/dispatcher.ts";
import { TaskReader } from "../../../src/runtime/task/reader.ts";
import { TaskRepository } from "../../../src/runtime/task/repository.ts";
import { ToolExecutor } from "../../../src/runtime/tools/executor.ts";
import { toolCallsFeature } from "../../../src/runtime/tools/tool-call.ts";
import { MemoryCluster } from "../../support/in-memory.ts";

/** A workflow in code, as a feature: it asks for a refund, and completes when that call has ended. */
const workflow = {
  domain: {
    nextStep: ({ calls }) => [{ kind: calls.length === 0 ? "requestRefund" : "complete", at: AT_ONCE }],
  },
  worker: {
    joinRun: () => ({
      handlers: {
        requestRefund: (unit) =>
          unit.apply(requestCalls(unit.worker, 1, [{ name: "refund", tool: "refund", input: { order: "1182" } }])),
        complete: (unit) => unit.apply(completeTask()),
      },
    }),
  },
};
const domain = composeDomain([workflow.domain]);

const refundTool = (run) => ({
  spec: {
    name: "refund",
    reach: "world",
    effect: "irreversible",
    parameters: {},
    approval: ONE_APPROVER,
    approvalCode: null,
    auditFields: [],
  },
  timeoutMs: 1000,
  retries: 0,
  validate: async (input) => ({ input }),
  approval: async () => ONE_APPROVER,
  run,
});

/** One process of the core alone. */
async function startProcess(cluster, id, refund) {
  const { store, clock, kill } = cluster.connect();
  const log = new Log(domain, store, cluster.keyring, clock);
  const { bus } = cluster;
  const tasks = new TaskRepository(log, { bus });
  const deployment = { tools: new Map([["refund", refundTool(refund)]]) };
  const deps = {
    ...{ id, log, tasks, bus, clock },
    reader: new TaskReader(log, tasks),
    dispatcher: new Dispatcher(tasks, clock),
    deployment: () => deployment,
    limits: MAX_JSON_LIMITS,
    executor: new ToolExecutor(clock, 1000),
    tracer: { run: (_task, work) => work(), toolCall: (_task, _call, work) => work() },
    logger: { warn() {}, error: ({ err }) => console.error(err) },
  };
  const bound = { tasks: deps.tasks, features: [toolCallsFeature(deps), workflow.worker] };
  cluster.startWorker({ ...deps, concurrency: 1, boundTo: () => bound });
  return { ...deps, commands: new TaskCommands(deps), kill };
}

test("a task with no model requests a call, waits for its approval, survives a restart and completes", async () => {
  const cluster = new MemoryCluster();
  const refunds = [];
  const refund = ({ order }, { idempotencyKey }) => refunds.push([order, idempotencyKey]) && "Refunded.";

  const first = await startProcess(cluster, "first", refund);
  const start = {
    ...{ id: "job", agent: "refund-flow", agentVersion: "1", subjectRef: null, priority: "NORMAL" },
    ...{ goal: "Refund order 1182.", context: null, idempotencyKey: null, undoOnFailure: false },
    budget: { limits: { steps: null, tokens: null, usd: null, seconds: null }, caps: [] },
  };
  const started = startTask(start, { now: cluster.clock.now(), actor: { id: "starter" } });
  await first.dispatcher.create({ task: initialState(domain.features, started), events: [started] });
  await cluster.clock.advance(1000);
  expect(stateBar(await first.reader.require("job"), 0)).toContain("Status: Waiting for approval: refund, 0 of 1");
  expect(refunds).toEqual([]);

  first.kill();
  await cluster.clock.jump(86_400_000);
  const second = await startProcess(cluster, "second", refund);
  const approve = (call) => approveCall({ call, expectedVersion: null, comment: null });
  await second.commands.onCall({ actor: { id: "approver" } }, "job.1.0", approve);
  await cluster.clock.advance(1000);

  const task = await second.reader.require("job");
  expect(statusOf(task)).toBe("COMPLETED");
  expect(refunds).toEqual([["1182", "job.1.0"]]);
  expect(await second.reader.endingOf("job", task.calls[0])).toMatchObject({ ok: true, value: "Refunded." });
  expect((await cluster.store.read(taskStream("job"), 0, 100)).map(({ type }) => type)).toEqual([
    ...["TaskStarted", "TaskClaimed", "ToolCallsRequested", "ToolCallAssessed", "TaskReleased"],
    ...["ToolCallApproved", "TaskClaimed", "ToolCallStarted", "ToolCallSucceeded", "TaskCompleted"],
  ]);
});

test("that task needs nothing from the agent's folders, directly or through another import", () => {
  const files = new Set([import.meta.filename]);
  for (const file of files)
    for (const [, path] of readFileSync(file, "utf8").matchAll(/ from "(\.[^"]+)";/g))
      files.add(join(dirname(file), path));
  expect(files.size).toBeGreaterThan(50);
  expect([...files].filter((file) => /[\\/]agent[\\/]/.test(file))).toEqual([]);
});
