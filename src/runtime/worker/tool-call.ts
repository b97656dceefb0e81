import { admitCall, type Refusal } from "../../domain/task/calls/admission.ts";
import { recordReconciliation } from "../../domain/task/calls/doubt.ts";
import { publicCallId, requireCall } from "../../domain/task/calls/identity.ts";
import { type Outcome, recordOutcome } from "../../domain/task/calls/outcomes.ts";
import { argumentsOf, writtenCall } from "../../domain/task/calls/payloads.ts";
import type { Call } from "../../domain/task/calls/state.ts";
import { abridge } from "../../domain/text.ts";
import { contextOf } from "../task/task-context.ts";
import type { Attempt } from "../tools/executor.ts";
import { inspectCall } from "../tools/inspect.ts";
import type { WorkerParts } from "./parts.ts";
import type { Turn } from "./turn.ts";

/** Takes a pending call as far as the rules allow in this turn, and arranges for it to run if they let it start. */
export async function planToolCall(turn: Turn, call: Call, parts: WorkerParts): Promise<void> {
  const prepared = await prepare(turn, call, parts);
  const admit = admitCall(turn.worker, call.id, "rejected" in prepared ? prepared : prepared.verdict);
  let event = turn.apply(admit);
  if (requireCall(turn.task, call.id).status === "PENDING") event = turn.apply(admit);
  if (event?.type !== "ToolCallStarted" || "rejected" in prepared) return;

  const { attempt } = event.data;
  const { task } = turn;
  const recording = (outcome: Outcome) =>
    recordOutcome({ call: call.id, attempt, outcome, retries: prepared.tool.retries });
  turn.launches.push({
    kind: "tool",
    revision: event.revision,
    ifSkipped: recording({
      kind: "failed",
      message: "The call was never started, because its worker lost the task first.",
    }),
    async perform(abort, report) {
      const record = (outcome: Outcome) => report(recording(outcome));
      const named = { id: prepared.context.idempotencyKey, tool: prepared.tool.spec.name };
      record(await parts.tracer.toolCall(task, named, () => parts.executor.run(prepared, abort, record)));
    },
  });
}

export async function planReconciliation(turn: Turn, call: Call, parts: WorkerParts): Promise<void> {
  const prepared = await prepare(turn, call, parts);
  const record = (finding: Outcome) => recordReconciliation(call.id, call.attempt, finding);
  if ("rejected" in prepared) {
    turn.apply(record({ kind: "unknown", cause: "throw", message: prepared.message }));
    return;
  }
  turn.launches.push({
    kind: "reconcile",
    revision: call.outcomeRevision ?? call.requestRevision,
    async perform(abort, report) {
      const finding = await parts.executor.reconcile(prepared, abort);
      if (!abort.aborted) report(record(finding));
    },
  });
}

async function prepare({ task, history, eventAt }: Turn, call: Call, parts: WorkerParts): Promise<Attempt | Refusal> {
  const { agent } = history;
  const written = writtenCall(call, eventAt);
  if (call.tool === null) {
    const names = agent.tools.map(({ name }) => name).join(", ") || "none";
    return {
      rejected: "tool",
      message: `There is no tool "${abridge(written?.name ?? "", 100)}". The tools are: ${names}.`,
    };
  }
  const args = argumentsOf(call, eventAt);
  if (args === undefined) {
    const message = `The arguments were not valid JSON, so the call was not run. They were: ${abridge(written?.arguments ?? "", 1000)}`;
    return { rejected: "arguments", message };
  }
  const context = await contextOf(parts.log, task, eventAt(0));
  const { jsonDepth } = parts.limits;
  const finding = await inspectCall(call.tool, args, { agent, deployment: parts.deployment(), context, jsonDepth });
  if ("rejected" in finding) return finding;
  return { ...finding, context: { ...context, idempotencyKey: publicCallId(task.id, call) } };
}
