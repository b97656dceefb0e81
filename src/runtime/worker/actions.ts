import { expireApproval } from "../../domain/task/calls/approvals.ts";
import { closeTask } from "../../domain/task/conversation/commands.ts";
import { finishTask } from "../../domain/task/lifecycle/commands.ts";
import type { Action } from "../../domain/task/policy.ts";
import { planModelCall } from "./model-call.ts";
import type { WorkerParts } from "./parts.ts";
import { planReconciliation, planToolCall } from "./tool-call.ts";
import type { Turn } from "./turn.ts";

/** Adds one of the policy's actions to the turn. Nothing outside the log is touched yet. */
export function planAction(turn: Turn, action: Action, parts: WorkerParts): unknown {
  switch (action.kind) {
    case "callModel":
      return planModelCall(turn, parts);
    case "runCall":
      return planToolCall(turn, action.call, parts);
    case "reconcile":
      return planReconciliation(turn, action.call, parts);
    case "expireApproval":
      return turn.apply(expireApproval(action.call.id));
    case "closeIdle":
      return turn.apply(closeTask("idle"));
    case "finish":
      return turn.apply(finishTask());
  }
}
