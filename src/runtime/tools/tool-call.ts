import type { Json } from "../../domain/core/json.ts";
import { expireApproval } from "../../domain/task/approvals.ts";
import {
  admitCall,
  type Outcome,
  type Refusal,
  recordOutcome,
  stricterVerdict,
} from "../../domain/task/call-attempts.ts";
import { recordReconciliation } from "../../domain/task/call-doubt.ts";
import type { Caution } from "../../domain/task/call-events.ts";
import { publicCallId, requireCall } from "../../domain/task/call-ids.ts";
import { argumentsOf, writtenCall } from "../../domain/task/call-payloads.ts";
import type { Call } from "../../domain/task/calls.ts";
import type { EventOf } from "../../domain/task/events.ts";
import { runInlineCall } from "../../domain/task/inline-calls.ts";
import type { ActionOf } from "../../domain/task/policy.ts";
import type { Task } from "../../domain/task/task.ts";
import type { ToolSpec } from "../../domain/task/tool-rules.ts";
import { endWait } from "../../domain/task/waits.ts";
import type { Limits } from "../core/limits.ts";
import type { Log } from "../log/log.ts";
import type { TaskReader } from "../task/reader.ts";
import type { Handlers, WorkerFeature } from "../worker/feature.ts";
import { planJob } from "../worker/jobs.ts";
import type { Tracer } from "../worker/tracer.ts";
import type { PendingEffect, ReportOutcome, UnitOfWork } from "../worker/unit-of-work.ts";
import type { CallScope } from "./builtin.ts";
import { PLAIN_HOST } from "./code-host.ts";
import { type Deployment, deployedTool } from "./deployment.ts";
import type { Attempt, ToolExecutor } from "./executor.ts";
import { contextOf } from "./task-context.ts";
import { asUndo, planUndo } from "./undo.ts";
import { noSuchTool, readArguments, validateCall } from "./validate.ts";

declare module "../worker/feature.ts" {
  interface RunFeature {
    /** May end a call without running it, and returns true if it has. */
    supplyOutcome?(unit: UnitOfWork, call: Call): Promise<boolean>;
    /** The tools of the task's own version, if the task keeps to those. By default the deployed tools are used. */
    pinnedTools?(unit: UnitOfWork): { of(call: Call): ToolSpec | undefined; offered(): ToolSpec[] };
    /** What the feature adds to the scope of built-in tools. */
    scope?(unit: UnitOfWork): Partial<CallScope>;
    /** Refuses an attempt, makes its approval rule stricter, or gives it another host. */
    amendAttempt?(attempt: Attempt, unit: UnitOfWork, call: Call): Attempt | Refusal;
    /** Why an irreversible call may have been made already. */
    caution?(unit: UnitOfWork, call: Call, input: Json): Promise<Caution>;
  }
}

interface ToolCallDeps {
  log: Log;
  reader: TaskReader;
  deployment: () => Deployment;
  limits: Limits;
  executor: ToolExecutor;
  tracer: Tracer;
}

/** The handlers of the actions that any task has. */
export function toolCallsFeature(deps: ToolCallDeps): WorkerFeature {
  const handlers: Handlers = {
    runCall: (unit, { call }) => planToolCall(unit, call, deps),
    reconcile: (unit, action) => planReconciliation(unit, action, deps),
    expireApproval: (unit, { call }) => unit.apply(expireApproval(call.id)),
    endWait: (unit, { call }) => unit.apply(endWait(call.id)),
    undoNext: (unit) => planUndo(unit, deps),
  };
  return { joinRun: () => ({ handlers }) };
}

/** Takes a pending call as far as the rules allow in this unit of work, and arranges for it to run if they let it start. */
async function planToolCall(unit: UnitOfWork, call: Call, deps: ToolCallDeps): Promise<void> {
  for (const supplyOutcome of unit.hooks("supplyOutcome")) if (await supplyOutcome(unit, call)) return;
  const attempt = await prepare(unit, call, deps);
  if ("rejected" in attempt) return void unit.apply(admitCall(unit.worker, call.id, attempt));

  const { verdict, tool, input, scope } = attempt;
  const newInput = attempt.isLogged ? undefined : attempt.shown;
  let event = unit.apply(admitCall(unit.worker, call.id, verdict, newInput, await cautionsOn(unit, call, attempt)));
  // The first admission logs the assessment. If that asks for no approval, the second starts the call.
  if (requireCall(unit.task, call.id).status === "PENDING")
    event = unit.apply(admitCall(unit.worker, call.id, verdict));
  if (event?.type !== "ToolCallStarted") return;

  if (tool.inline) unit.apply(runInlineCall(call.id, await tool.inline(input, { ...scope, task: unit.task })));
  else unit.effects.push(toolEffect(unit.task, event, attempt, deps));
}

function toolEffect(
  task: Task,
  started: EventOf<"ToolCallStarted">,
  attempt: Attempt,
  { executor, tracer }: ToolCallDeps,
): PendingEffect {
  const { tool, context, host } = attempt;
  const record = (outcome: Outcome) =>
    recordOutcome({ call: started.data.call, attempt: started.data.attempt, outcome, retries: tool.retries });
  return {
    revision: started.revision,
    outlivesClaim: true,
    ifSkipped: record({
      kind: "failed",
      message: "The call was never started, because its worker lost the task first.",
      unsent: "taskLost",
    }),
    perform(abort, report) {
      // A workspace tool's late outcome is dropped, since its files have been snapshotted or reverted by then.
      const onLate = (outcome: Outcome) => tool.spec.reach === "workspace" || report(record(outcome));
      const named = { id: context.idempotencyKey, tool: tool.spec.name };
      const work = () => tracer.toolCall(task, named, () => executor.run(attempt, abort, onLate));
      return host.perform({ abort, work, isCutOff: ({ kind }) => kind === "unknown", record, report });
    },
  };
}

async function cautionsOn(unit: UnitOfWork, call: Call, { verdict, shown }: Attempt): Promise<Caution> {
  const caution: Caution = {};
  if (stricterVerdict(unit.task, call, verdict).effect !== "irreversible") return caution;
  for (const find of unit.hooks("caution")) Object.assign(caution, await find(unit, call, shown));
  return caution;
}

async function planReconciliation(unit: UnitOfWork, action: ActionOf<"reconcile">, deps: ToolCallDeps): Promise<void> {
  const { call } = action;
  const attempt = await prepare(unit, call, deps);
  const record = (outcome: Outcome) => recordReconciliation(call.id, call.attempt, outcome);
  if ("rejected" in attempt || !attempt.isLogged) {
    const changed = "The tool's input has changed since the call ran, so its reconcile function was not asked.";
    const message = "rejected" in attempt ? attempt.message : changed;
    return void unit.apply(record({ kind: "unknown", cause: "throw", message }));
  }
  const reconcile = async (abort: AbortSignal, report: ReportOutcome) => {
    const outcome = await deps.executor.reconcile(attempt, abort);
    if (!abort.aborted) report(record(outcome));
  };
  planJob(unit, action, reconcile, { revision: call.outcomeRevision ?? undefined });
}

/** Checks the call against its tool, and gathers all that running it needs. */
async function prepare(unit: UnitOfWork, call: Call, deps: ToolCallDeps): Promise<Attempt | Refusal> {
  const { task, eventAt } = unit;
  const { log, limits } = deps;
  const deployment = deps.deployment();
  const pinnedTools = unit.hooks("pinnedTools")[0]?.(unit);
  if (call.tool === null) return noSuchTool(writtenCall(call, eventAt), pinnedTools?.offered() ?? []);
  const given = readArguments(call, eventAt, limits);
  if ("rejected" in given) return given;

  const context = await contextOf(log, task, eventAt(0));
  const pinned = pinnedTools ? pinnedTools.of(call) : deployment.tools.get(call.tool)?.spec;
  const validated = await validateCall(call.tool, given.args, {
    pinned,
    tool: deployedTool(deployment, call.tool, pinned),
    context,
    jsonDepth: limits.jsonDepth,
    log,
    logged: call.effect === null && call.undoes === null ? undefined : argumentsOf(call, eventAt),
  });
  if ("rejected" in validated) return validated;

  const { effect } = stricterVerdict(task, call, validated.verdict);
  const scope = { task, call: { ...call, effect }, deployment, log, limits };
  let attempt: Attempt | Refusal = {
    ...validated,
    host: PLAIN_HOST,
    context: { ...context, idempotencyKey: publicCallId(task.id, call) },
    scope: Object.assign(scope, ...unit.hooks("scope").map((more) => more(unit))),
  };
  for (const amend of unit.hooks("amendAttempt")) if (!("rejected" in attempt)) attempt = amend(attempt, unit, call);
  return "rejected" in attempt || call.undoes === null ? attempt : asUndo(attempt, unit, call.undoes, deps);
}
