import { type Actor, isSubjectActor, personOf } from "../core/actor.ts";
import type { CallSummary } from "./calls.ts";
import { type ApprovalRule, votesNeeded } from "./tool-rules.ts";

/** The people who have approved the current version of the call. */
export function approversOf({ approvals, version: current, rule }: CallSummary): string[] {
  return approvals
    .filter(({ approved, version }) => approved && version === current)
    .filter(({ byStarter, actor }) =>
      isAskedSubject(rule, actor) ? confirms(rule, actor) : !(byStarter && rule?.excludeStarter),
    )
    .map(({ actor }) => personOf(actor));
}

/** Whether the rule asks the subject, and the actor has the subject's name. Only that name is logged as a reference. */
export const isAskedSubject = (rule: ApprovalRule | null, actor: Actor): boolean =>
  rule?.bySubject === true && isSubjectActor(personOf(actor));

/** Whether this actor's approval is the subject's confirmation. Staff may have the same name, so the role decides. */
export const confirms = (rule: ApprovalRule | null, actor: Actor): boolean =>
  isAskedSubject(rule, actor) && actor.roles?.includes("user") === true;

/** Whether the call lacks its subject's confirmation, and how many approvers it lacks besides. */
function missingVotes(call: CallSummary): { subject: boolean; approvers: number } {
  const { bySubject = false, approvers = 0 } = call.rule ?? {};
  const given = approversOf(call);
  const isConfirmed = bySubject && given.some(isSubjectActor);
  return { subject: bySubject && !isConfirmed, approvers: Math.max(0, approvers - given.length + Number(isConfirmed)) };
}

/** How many of the votes that the call needs it has. */
export function votesGiven(call: CallSummary): number {
  const missing = missingVotes(call);
  return votesNeeded(call.rule) - missing.approvers - Number(missing.subject);
}

export const awaitsSubject = (call: CallSummary): boolean =>
  call.status === "AWAITING_APPROVAL" && missingVotes(call).subject;
