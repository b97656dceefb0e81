import { expireApproval } from "../../domain/task/calls/approvals.ts";
import { closeTask } from "../../domain/task/conversation/commands.ts";
import { isRehearsal } from "../../domain/task/fork/state.ts";
import { finishTask } from "../../domain/task/lifecycle/commands.ts";
import { giveUpOnAnswer } from "../../domain/task/model/non-answers.ts";
import type { Action } from "../../domain/task/policy.ts";
import { stopStage } from "../../domain/task/stages/commands.ts";
import { endWait } from "../../domain/task/waits/commands.ts";
import { planChildErrand, planReportToParent } from "./family.ts";
import { planExtraction, planMemoriesLeft } from "./memory.ts";
import { planModelCall } from "./model-call.ts";
import type { RunParts } from "./parts.ts";
import { planFeeding, planRehearsedReview, planRollbackFork } from "./rehearsal.ts";
import { planBooking } from "./spending.ts";
import { planStage } from "./stages.ts";
import { planReconciliation, planToolCall } from "./tool-call.ts";
import type { Turn } from "./turn.ts";
import { planUndo } from "./undo.ts";
import { planCheck, planReview } from "./verification.ts";
import { planOpening } from "./workspace.ts";

/** Adds one of the policy's actions to the turn. Nothing outside the log is touched yet. */
export function planAction(turn: Turn, action: Action, parts: RunParts): unknown {
  switch (action.kind) {
    case "callModel":
      return planModelCall(turn, parts);
    case "bookAbandoned":
      return planBooking(turn, action.unbooked, parts);
    case "runCall":
      return planToolCall(turn, action.call, parts);
    case "reconcile":
      return planReconciliation(turn, action, parts);
    case "expireApproval":
      return turn.apply(expireApproval(action.call.id));
    case "endWait":
      return turn.apply(endWait(action.call.id));
    case "startStage":
      return planStage(turn, parts);
    case "stopStage":
      return turn.apply(stopStage());
    case "check":
      return planCheck(turn, action, parts);
    case "review":
      return (isRehearsal(turn.task) ? planRehearsedReview : planReview)(turn, parts);
    case "createChild":
    case "recallChild":
      return planChildErrand(turn, action, parts);
    case "informParent":
      return planReportToParent(turn, action, parts);
    case "openWorkspace":
      return planOpening(turn, action, parts);
    case "undoNext":
      return planUndo(turn, parts);
    case "leaveMemories":
      return planMemoriesLeft(turn, action, parts);
    case "extract":
      return planExtraction(turn, action, parts);
    case "feed":
      return planFeeding(turn, parts);
    case "forkRollback":
      return planRollbackFork(turn, action, parts);
    case "closeIdle":
      return turn.apply(closeTask("idle"));
    case "giveUp":
      return turn.apply(giveUpOnAnswer());
    case "finish":
      return turn.apply(finishTask());
  }
}
