import { ONE_APPROVER, stricterRule } from "../../domain/agent/tool-rules.ts";
import { inexactNumberProblem } from "../../domain/json.ts";
import { sizeProblem } from "../../domain/json-size.ts";
import { admitCall, neverLower, type Refusal } from "../../domain/task/calls/admission.ts";
import { recordReconciliation } from "../../domain/task/calls/doubt.ts";
import type { Caution } from "../../domain/task/calls/events.ts";
import { publicCallId, requireCall } from "../../domain/task/calls/identity.ts";
import { performInner } from "../../domain/task/calls/inner.ts";
import { type Outcome, recordOutcome } from "../../domain/task/calls/outcomes.ts";
import { argumentsOf, rawArgumentsOf, writtenCall } from "../../domain/task/calls/payloads.ts";
import type { Call } from "../../domain/task/calls/state.ts";
import { isRehearsal } from "../../domain/task/fork/state.ts";
import type { Action } from "../../domain/task/policy.ts";
import { toolsOf } from "../../domain/task/stages/state.ts";
import { abridge } from "../../domain/text.ts";
import { contextOf } from "../task/task-context.ts";
import type { Attempt } from "../tools/executor.ts";
import { inspectCall } from "../tools/inspect.ts";
import { planChore } from "./chores.ts";
import type { RunParts } from "./parts.ts";
import { planRehearsedCall } from "./rehearsal.ts";
import { findRepeated } from "./repeats.ts";
import { hasChangedSinceShown } from "./tool-schemas.ts";
import type { Turn } from "./turn.ts";
import { undoingTool } from "./undo.ts";

/** Takes a pending call as far as the rules allow in this turn, and arranges for it to run if they let it start. */
export async function planToolCall(turn: Turn, call: Call, parts: RunParts): Promise<void> {
  if (isRehearsal(turn.task) && (await planRehearsedCall(turn, call, parts))) return;
  const prepared = await prepare(turn, call, parts);
  const finding = "rejected" in prepared ? prepared : prepared.verdict;
  const newInput = "rejected" in prepared || prepared.isLogged ? undefined : prepared.shown;
  const risk = "rejected" in prepared ? {} : await riskOf(turn, call, prepared, parts);
  let event = turn.apply(admitCall(turn.worker, call.id, finding, newInput, risk));
  if (requireCall(turn.task, call.id).status === "PENDING")
    event = turn.apply(admitCall(turn.worker, call.id, finding));
  if (event?.type !== "ToolCallStarted" || "rejected" in prepared) return;

  if (prepared.tool.act) {
    turn.apply(performInner(call.id, await prepared.tool.act(prepared.input, { ...prepared.scope, task: turn.task })));
    return;
  }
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
      const { workspace, tool, verdict } = prepared;
      const exclusive = tool.spec.reach === "workspace";
      // A late word from a call on the files is of files that have been snapshotted or put back since.
      const onLate = exclusive ? () => {} : record;
      const work = () => parts.tracer.toolCall(task, named, () => parts.executor.run(prepared, abort, onLate));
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

async function riskOf(turn: Turn, call: Call, { verdict, shown }: Attempt, parts: RunParts): Promise<Caution> {
  if (neverLower(call, verdict).effect !== "irreversible") return {};
  return {
    repeats: await findRepeated(turn, call, shown, parts),
    restore: await parts.reader.restores.affecting(turn.task),
  };
}

export async function planReconciliation(
  turn: Turn,
  action: Extract<Action, { call: Call }>,
  parts: RunParts,
): Promise<void> {
  const { call } = action;
  const prepared = await prepare(turn, call, parts);
  const record = (finding: Outcome) => recordReconciliation(call.id, call.attempt, finding);
  if ("rejected" in prepared || !prepared.isLogged) {
    const changed = "The tool's input has changed since the call ran, so its reconcile function was not asked.";
    turn.apply(
      record({ kind: "unknown", cause: "throw", message: "rejected" in prepared ? prepared.message : changed }),
    );
    return;
  }
  planChore(turn, action, parts.logger, async (abort, report) => {
    const finding = await parts.executor.reconcile(prepared, abort);
    if (!abort.aborted) report(record(finding));
  });
}

async function prepare(turn: Turn, call: Call, parts: RunParts): Promise<Attempt | Refusal> {
  const { task, history, eventAt } = turn;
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
  const tooLarge = call.editRevision === null && written && sizeProblem(written.arguments, parts.limits);
  if (tooLarge) return { rejected: "arguments", message: `The call was not run. ${tooLarge}` };
  const args = rawArgumentsOf(call, eventAt);
  if (args === undefined) {
    const message = `The arguments were not valid JSON, so the call was not run. They were: ${abridge(written?.arguments ?? "", 1000)}`;
    return { rejected: "arguments", message };
  }
  // An edit was checked when it was made, and an undo has the arguments that ran.
  const inexact = call.editRevision === null && inexactNumberProblem(written?.arguments ?? "");
  if (inexact) return { rejected: "arguments", message: `The call was not run. ${inexact}` };
  const context = await contextOf(parts.log, task, eventAt(0));
  const { log, reader, versions, limits, ledger, memories } = parts;
  const deployment = parts.deployment();
  const finding = await inspectCall(call.tool, args, {
    agent,
    deployment,
    context,
    jsonDepth: limits.jsonDepth,
    log,
    logged: call.effect === null && call.undoes === null ? undefined : argumentsOf(call, eventAt),
  });
  if ("rejected" in finding) return finding;
  if (call.effect === null && call.undoes === null && !finding.isLogged && hasChangedSinceShown(turn, finding.tool)) {
    const message = "The call was not run, because the tool's schema has changed since you wrote it. Call it again.";
    return { rejected: "arguments", message };
  }
  const workspace = task.workspace?.open && call.undoes === null ? turn.holder.workspace : undefined;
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
      ledger,
      memories,
      folder: workspace?.folder,
    },
  };
  if (call.undoes === null) return attempt;
  return {
    ...attempt,
    tool: await undoingTool(finding.tool, turn, call, parts),
    verdict: { ...finding.verdict, reconcilable: false },
  };
}
