import { closeTask } from "../../domain/agent/conversation.ts";
import { giveUpOnAnswer } from "../../domain/agent/non-answers.ts";
import { stopStage } from "../../domain/agent/stages.ts";
import { expireApproval } from "../../domain/task/approvals.ts";
import { isDryRun } from "../../domain/task/fork.ts";
import { finishTask } from "../../domain/task/lifecycle.ts";
import type { Action } from "../../domain/task/policy.ts";
import { endWait } from "../../domain/task/waits.ts";
import { planModelCall } from "../agent/model-call.ts";
import { planBooking } from "../agent/model-slots.ts";
import { planStage } from "../agent/stages.ts";
import { planCheck, planReview } from "../agent/verification.ts";
import { planUndo } from "../compensation/handlers.ts";
import { planChildErrand, planReportToParent } from "../delegation/handlers.ts";
import { planFeeding, planRehearsedReview, planRollbackFork } from "../forks/dry-run.ts";
import { planExtraction, planMemoriesLeft } from "../memory/handlers.ts";
import { planReconciliation, planToolCall } from "../tools/tool-call.ts";
import { planOpening } from "../workspaces/handlers.ts";
import type { RunParts } from "./queue.ts";
import type { UnitOfWork } from "./unit-of-work.ts";

/** Adds one of the policy's actions to the turn. Nothing outside the log is touched yet. */
export function planAction(unit: UnitOfWork, action: Action, deps: RunParts): unknown {
  switch (action.kind) {
    case "callModel":
      return planModelCall(unit, deps);
    case "bookAbandoned":
      return planBooking(unit, action.unbooked, deps);
    case "runCall":
      return planToolCall(unit, action.call, deps);
    case "reconcile":
      return planReconciliation(unit, action, deps);
    case "expireApproval":
      return unit.apply(expireApproval(action.call.id));
    case "endWait":
      return unit.apply(endWait(action.call.id));
    case "startStage":
      return planStage(unit, deps);
    case "stopStage":
      return unit.apply(stopStage());
    case "check":
      return planCheck(unit, action, deps);
    case "review":
      return (isDryRun(unit.task) ? planRehearsedReview : planReview)(unit, deps);
    case "createChild":
    case "recallChild":
      return planChildErrand(unit, action, deps);
    case "informParent":
      return planReportToParent(unit, action, deps);
    case "openWorkspace":
      return planOpening(unit, action, deps);
    case "undoNext":
      return planUndo(unit, deps);
    case "leaveMemories":
      return planMemoriesLeft(unit, action, deps);
    case "extract":
      return planExtraction(unit, action, deps);
    case "feed":
      return planFeeding(unit, deps);
    case "forkRollback":
      return planRollbackFork(unit, action, deps);
    case "closeIdle":
      return unit.apply(closeTask("idle"));
    case "giveUp":
      return unit.apply(giveUpOnAnswer());
    case "finish":
      return unit.apply(finishTask());
  }
}
