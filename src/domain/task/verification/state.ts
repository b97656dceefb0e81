import type { AgentDefinition, VerificationRules } from "../../agent/definition.ts";
import type { Json } from "../../json.ts";
import type { EventOf, TaskEvent } from "../events.ts";
import { stageOf } from "../stages/state.ts";
import type { Task } from "../task.ts";

export interface Verification {
  /** How many answers may fail. Null when none is verified. */
  answers: number | null;
  failures: number;
  /** Of the latest answer. */
  checked: (EventOf<"AnswerChecked">["data"] & { revision: number }) | null;
  passed: boolean;
  /** How many answers have gone to a reviewer and come back. */
  reviews: number;
  /** Where the task's result is. */
  resultRevision: number | null;
}

export function initialVerification({ data }: EventOf<"TaskStarted">): Verification {
  return { answers: data.answers, failures: 0, reviews: 0, checked: null, passed: false, resultRevision: null };
}

export function evolveVerification(verification: Verification, event: TaskEvent): Verification {
  const { checked, failures } = verification;
  const reviews = verification.reviews + Number(Boolean(checked?.reviewer));
  switch (event.type) {
    case "StageStarted":
      return { ...verification, answers: event.data.answers, failures: 0, checked: null, passed: false };
    case "ModelRequested":
      return checked ? { ...verification, checked: null, passed: false } : verification;
    case "AnswerChecked":
      return { ...verification, checked: { ...event.data, revision: event.revision } };
    case "VerificationFailed":
      return { ...verification, reviews, checked: null, failures: failures + 1 };
    case "VerificationPassed": {
      const isResult = checked?.next === null && checked.output === checked.revision;
      return {
        ...verification,
        reviews,
        passed: true,
        failures: 0,
        resultRevision: isResult ? checked.output : verification.resultRevision,
      };
    }
    default:
      return verification;
  }
}

/** A reply that was refused or cut off is no answer, and is not verified. */
export function needsVerifying({ verification, model }: Task): boolean {
  return verification.answers !== null && !verification.passed && model.step?.finish === "stop";
}

export function verificationRulesOf(agent: AgentDefinition, task: Task): VerificationRules | null {
  return stageOf(agent, task)?.verification ?? agent.verification;
}

/** What an `output` revision holds, and the field of the content that it is in. */
export function outputIn(event: TaskEvent | undefined): { field: string; value: Json } | undefined {
  if (event?.type === "AnswerChecked" && event.content) return { field: "result", value: event.content.result };
  return event?.type === "ModelReplied" && event.content ? { field: "text", value: event.content.text } : undefined;
}
