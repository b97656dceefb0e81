import { ONE_APPROVER, stricterEffect, stricterRule } from "../../agent/tool-rules.ts";
import { PerdureError } from "../../errors.ts";
import { type Json, sameJson } from "../../json.ts";
import { callsLeft } from "../budget/state.ts";
import { requireHolder, requireOwner } from "../claim/commands.ts";
import type { TaskDraft } from "../events.ts";
import type { Command, Task } from "../task.ts";
import { type Assessment, newCaution, withCaution } from "./caution.ts";
import type { Caution, Rejection, Verdict } from "./events.ts";
import { about, requireCall } from "./identity.ts";
import { type Call, isOpen } from "./state.ts";

export interface Refusal {
  rejected: Rejection;
  message: string;
}

/** A verdict that asks no less than the one that the call already has. */
export function neverLower(call: Call, verdict: Verdict): Verdict {
  return {
    ...verdict,
    effect: stricterEffect(call.effect ?? "read", verdict.effect),
    approval: stricterRule(call.rule, verdict.approval),
  };
}

/**
 * Takes a pending call as far as it may go: rejected, held for approval, or started. The finding is made afresh
 * before each attempt, so a rule that became stricter in the meantime is logged and obeyed. `newInput` is what
 * the tool would be given, when that is not what the log has. `risk` says why the call may have been made already.
 */
export const admitCall =
  (worker: string, id: string, finding: Verdict | Refusal, newInput?: Json, risk: Caution = {}): Command =>
  (task) => {
    const call = requireCall(task, id);
    if (call.undoes === null) requireOwner(task, worker);
    else requireHolder(task, worker);
    if (call.status !== "PENDING") throw new PerdureError("CONFLICT", `Tool call ${id} is ${call.status}.`);
    const unmeant = call.undoes === null && flawInReply(task, call);
    if (unmeant) return [rejected(call, { rejected: "reply", message: unmeant })];
    if ("rejected" in finding) return [rejected(call, finding)];
    if (call.effect === null && call.undoes === null && isOverCap(task, call)) {
      const message = `The limit of ${task.budget.caps.get(call.tool ?? "")} calls to ${call.tool} has been reached.`;
      return [rejected(call, { rejected: "cap", message })];
    }
    const verdict = neverLower(call, finding);
    if (verdict.effect === "irreversible" && call.effect !== "irreversible" && call.cutOffBy) {
      const data = { ...about(call), attempt: call.attempt, cause: call.cutOffBy };
      return [
        {
          type: "ToolCallDoubted",
          data,
          content: { message: "The call was cut off, and its tool is now irreversible." },
        },
      ];
    }
    const caution = newCaution(call, risk);
    if (newInput !== undefined) return [withCaution(withInput(call, verdict, newInput), call, caution)];
    if (caution || verdict.effect !== call.effect || !sameJson(verdict.approval, call.rule)) {
      return [
        withCaution({ type: "ToolCallAssessed", data: { ...about(call), ...verdict }, content: null }, call, caution),
      ];
    }
    const data = { ...about(call), attempt: call.attempt + 1, effect: verdict.effect };
    return [{ type: "ToolCallStarted", data, content: null }];
  };

/**
 * An input that changes after the first assessment makes a new version, which needs its approvals afresh. Where the
 * earlier input may have had an effect, a person decides even if the tool asks for no approval.
 */
function withInput(call: Call, verdict: Verdict, input: Json): Assessment {
  const followsEffect = call.undoes !== null || (call.attempt > 0 && verdict.effect !== "read");
  const data = {
    ...about(call),
    ...verdict,
    approval: stricterRule(verdict.approval, followsEffect ? ONE_APPROVER : null),
    parsed: true as const,
    ...(call.effect !== null && { version: call.version + 1 }),
  };
  return { type: "ToolCallAssessed", data, content: { input } };
}

function rejected(call: Call, { rejected: cause, message }: Refusal): TaskDraft {
  return { type: "ToolCallRejected", data: { ...about(call), cause }, content: { message } };
}

/** Calls that were admitted and have not started yet hold their place under the cap. */
function isOverCap(task: Task, { tool }: Call): boolean {
  const holding = task.calls.filter((call) => call.tool === tool && call.effect && call.attempt === 0 && isOpen(call));
  return holding.length >= callsLeft(task.budget, tool ?? "");
}

/** Cut-off arguments can look whole, as when none have been written yet. */
function flawInReply({ model: { step } }: Task, call: Call): string | undefined {
  if (step?.finish === "refusal") return "The call was not run, because the provider refused or filtered the reply.";
  const wasBeingWritten = step?.finish === "length" && call.index === step.calls - 1;
  return wasBeingWritten ? "The call was not run, because the reply was cut off at the output limit." : undefined;
}
