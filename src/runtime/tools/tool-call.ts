import { toolsOf } from "../../domain/agent/stages.ts";
import { inexactNumberProblem } from "../../domain/core/json.ts";
import { sizeProblem } from "../../domain/core/json-size.ts";
import { abridge } from "../../domain/core/text.ts";
import { admitCall, neverLower, type Outcome, type Refusal, recordOutcome } from "../../domain/task/call-attempts.ts";
import { recordReconciliation } from "../../domain/task/call-doubt.ts";
import type { Caution } from "../../domain/task/call-events.ts";
import { publicCallId, requireCall } from "../../domain/task/call-ids.ts";
import { argumentsOf, rawArgumentsOf, writtenCall } from "../../domain/task/call-payloads.ts";
import type { Call } from "../../domain/task/calls.ts";
import { isDryRun } from "../../domain/task/fork.ts";
import { performInner } from "../../domain/task/inner-calls.ts";
import type { Action } from "../../domain/task/policy.ts";
import { ONE_APPROVER, stricterRule } from "../../domain/task/tool-rules.ts";
import { hasChangedSinceShown } from "../agent/tool-schemas.ts";
import { undoingTool } from "../compensation/handlers.ts";
import { planRehearsedCall } from "../forks/dry-run.ts";
import { findRepeated } from "../repeats/repeats.ts";
import { contextOf } from "../task/task-context.ts";
import { planChore } from "../worker/jobs.ts";
import type { RunParts } from "../worker/queue.ts";
import type { UnitOfWork } from "../worker/unit-of-work.ts";
import type { Attempt } from "./executor.ts";
import { inspectCall } from "./inspect.ts";

/** Takes a pending call as far as the rules allow in this turn, and arranges for it to run if they let it start. */
export async function planToolCall(unit: UnitOfWork, call: Call, deps: RunParts): Promise<void> {
  if (isDryRun(unit.task) && (await planRehearsedCall(unit, call, deps))) return;
  const prepared = await prepare(unit, call, deps);
  const finding = "rejected" in prepared ? prepared : prepared.verdict;
  const newInput = "rejected" in prepared || prepared.isLogged ? undefined : prepared.shown;
  const risk = "rejected" in prepared ? {} : await riskOf(unit, call, prepared, deps);
  let event = unit.apply(admitCall(unit.worker, call.id, finding, newInput, risk));
  if (requireCall(unit.task, call.id).status === "PENDING")
    event = unit.apply(admitCall(unit.worker, call.id, finding));
  if (event?.type !== "ToolCallStarted" || "rejected" in prepared) return;

  if (prepared.tool.act) {
    unit.apply(performInner(call.id, await prepared.tool.act(prepared.input, { ...prepared.scope, task: unit.task })));
    return;
  }
  const { attempt } = event.data;
  const { task } = unit;
  const recording = (outcome: Outcome) =>
    recordOutcome({ call: call.id, attempt, outcome, retries: prepared.tool.retries });
  unit.launches.push({
    kind: "tool",
    revision: event.revision,
    ifSkipped: recording({
      kind: "failed",
      message: "The call was never started, because its worker lost the task first.",
    }),
    async perform(abort, report) {
      const record = (outcome: Outcome) => report(recording(outcome));
      const named = { id: prepared.context.idempotencyKey, tool: prepared.tool.spec.name };
      const { workspace, tool, verdict } = prepared;
      const exclusive = tool.spec.reach === "workspace";
      // A late word from a call on the files is of files that have been snapshotted or put back since.
      const onLate = exclusive ? () => {} : record;
      const work = () => deps.tracer.toolCall(task, named, () => deps.executor.run(prepared, abort, onLate));
      if (!workspace) return record(await work());
      const isCutOff = ({ kind }: Outcome) => kind === "unknown";
      await workspace.perform({ exclusive, effect: verdict.effect }, abort, work, {
        isCutOff,
        record: recording,
        report,
      });
    },
  });
}

async function riskOf(unit: UnitOfWork, call: Call, { verdict, shown }: Attempt, deps: RunParts): Promise<Caution> {
  if (neverLower(call, verdict).effect !== "irreversible") return {};
  return {
    repeats: await findRepeated(unit, call, shown, deps),
    restore: await deps.reader.restores.affecting(unit.task),
  };
}

export async function planReconciliation(
  unit: UnitOfWork,
  action: Extract<Action, { call: Call }>,
  deps: RunParts,
): Promise<void> {
  const { call } = action;
  const prepared = await prepare(unit, call, deps);
  const record = (finding: Outcome) => recordReconciliation(call.id, call.attempt, finding);
  if ("rejected" in prepared || !prepared.isLogged) {
    const changed = "The tool's input has changed since the call ran, so its reconcile function was not asked.";
    unit.apply(
      record({ kind: "unknown", cause: "throw", message: "rejected" in prepared ? prepared.message : changed }),
    );
    return;
  }
  planChore(unit, action, deps.logger, async (abort, report) => {
    const finding = await deps.executor.reconcile(prepared, abort);
    if (!abort.aborted) report(record(finding));
  });
}

async function prepare(unit: UnitOfWork, call: Call, deps: RunParts): Promise<Attempt | Refusal> {
  const { task, history, eventAt } = unit;
  const { agent } = history;
  const written = writtenCall(call, eventAt);
  if (call.tool === null) {
    const names =
      toolsOf(agent, task)
        .map(({ name }) => name)
        .join(", ") || "none";
    return {
      rejected: "tool",
      message: `There is no tool "${abridge(written?.name ?? "", 100)}". The tools are: ${names}.`,
    };
  }
  const tooLarge = call.editRevision === null && written && sizeProblem(written.arguments, deps.limits);
  if (tooLarge) return { rejected: "arguments", message: `The call was not run. ${tooLarge}` };
  const args = rawArgumentsOf(call, eventAt);
  if (args === undefined) {
    const message = `The arguments were not valid JSON, so the call was not run. They were: ${abridge(written?.arguments ?? "", 1000)}`;
    return { rejected: "arguments", message };
  }
  // An edit was checked when it was made, and an undo has the arguments that ran.
  const inexact = call.editRevision === null && inexactNumberProblem(written?.arguments ?? "");
  if (inexact) return { rejected: "arguments", message: `The call was not run. ${inexact}` };
  const context = await contextOf(deps.log, task, eventAt(0));
  const { log, reader, versions, limits, followUps, memories } = deps;
  const deployment = deps.deployment();
  const finding = await inspectCall(call.tool, args, {
    agent,
    deployment,
    context,
    jsonDepth: limits.jsonDepth,
    log,
    logged: call.effect === null && call.undoes === null ? undefined : argumentsOf(call, eventAt),
  });
  if ("rejected" in finding) return finding;
  if (call.effect === null && call.undoes === null && !finding.isLogged && hasChangedSinceShown(unit, finding.tool)) {
    const message = "The call was not run, because the tool's schema has changed since you wrote it. Call it again.";
    return { rejected: "arguments", message };
  }
  const workspace = task.workspace?.open && call.undoes === null ? unit.holder.workspace : undefined;
  const reachesNetwork =
    call.tool === "shell" &&
    agent.workspace?.network === true &&
    deployment.code.get(agent.name)?.workspace?.shellApproval === "unset" &&
    finding.tool.spec.reach === "workspace";
  const approval = stricterRule(finding.verdict.approval, reachesNetwork ? ONE_APPROVER : null);
  const attempt = {
    ...finding,
    verdict: { ...finding.verdict, approval },
    workspace,
    context: { ...context, idempotencyKey: publicCallId(task.id, call) },
    scope: {
      task,
      call: { ...call, effect: neverLower(call, finding.verdict).effect },
      agent,
      deployment,
      log,
      reader,
      versions,
      limits,
      followUps,
      memories,
      folder: workspace?.folder,
    },
  };
  if (call.undoes === null) return attempt;
  return {
    ...attempt,
    tool: await undoingTool(finding.tool, unit, call, deps),
    verdict: { ...finding.verdict, reconcilable: false },
  };
}
