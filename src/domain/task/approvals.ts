import { type Actor, personOf } from "../core/actor.ts";
import { PerdureError } from "../core/errors.ts";
import type { Json } from "../core/json.ts";
import { type Instant, isoTime } from "../core/time.ts";
import { stricterVerdict } from "./call-attempts.ts";
import type { Verdict } from "./call-events.ts";
import { callRef, publicCallId, requireCall } from "./call-ids.ts";
import { argumentsContent } from "./call-payloads.ts";
import type { Call } from "./calls.ts";
import type { NewTaskEvent } from "./events.ts";
import type { Command, Task } from "./task.ts";
import { approversOf, confirms, isAskedSubject } from "./votes.ts";

export interface ApprovalInput {
  call: string;
  expectedVersion: number | null;
  comment: string | null;
  /** The approver's changed arguments, already validated, with the input and the verdict that they give. */
  edit?: { arguments: Json; input?: Json; verdict: Verdict; unseen?: boolean };
}

export const approveCall =
  ({ call: id, expectedVersion, comment, edit }: ApprovalInput): Command =>
  (task, { now, actor }) => {
    const call = requireCall(task, id);
    requireVersion(task, call, expectedVersion);
    const isNamesake = isAskedSubject(call.rule, actor) && !confirms(call.rule, actor);
    if (!edit && !isNamesake && approversOf(call).includes(personOf(actor))) return [];
    requireAwaiting(task, call, now);
    const verdict = edit && stricterVerdict(task, call, edit.verdict);
    const rule = verdict?.approval ?? call.rule;
    if (!edit && (isNamesake || (rule?.approvers === 0 && !confirms(rule, actor))))
      throw new PerdureError(
        "FORBIDDEN",
        `Calls to ${call.tool} must be confirmed by the task's subject, with a user's token.`,
      );
    if (isExcluded(task, rule, actor)) {
      throw new PerdureError(
        "FORBIDDEN",
        `Calls to ${call.tool} must be approved by someone other than the task's starter.`,
      );
    }
    const byStarter = isStarter(task, actor);
    if (!edit || !verdict) return [approvalEvent(call, { version: call.version, byStarter }, comment)];
    const version = call.version + 1;
    const content = argumentsContent(edit.arguments, edit.input);
    const edited: NewTaskEvent = { type: "ToolCallEdited", data: { ...callRef(call), version, ...verdict }, content };
    // If the schema added a value that the editor has not seen, the edit cannot count as their approval.
    return edit.unseen ? [edited] : [edited, approvalEvent(call, { version, byStarter }, comment)];
  };

export const denyCall =
  (id: string, comment: string | null, expectedVersion: number | null = null): Command =>
  (task, { now, actor }) => {
    const call = requireCall(task, id);
    if (call.approvals.some((vote) => !vote.approved && personOf(vote.actor) === personOf(actor))) return [];
    if (expectedVersion !== null) requireVersion(task, call, expectedVersion);
    requireAwaiting(task, call, now);
    const data = { ...callRef(call), version: call.version };
    return [{ type: "ToolCallDenied", data, content: comment ? { comment } : null }];
  };

export const expireApproval =
  (id: string): Command =>
  (task, { now }) => {
    const call = requireCall(task, id);
    if (!hasExpired(call, now)) return [];
    return [{ type: "ApprovalExpired", data: { ...callRef(call), version: call.version }, content: null }];
  };

export function approvalEvent(
  call: Call,
  vote: { version: number; byStarter: boolean },
  comment: string | null,
): NewTaskEvent {
  return { type: "ToolCallApproved", data: { ...callRef(call), ...vote }, content: comment ? { comment } : null };
}

export function isStarter(task: Task, actor: Actor): boolean {
  return personOf(actor) === task.startedBy;
}

export function isExcluded(task: Task, rule: Call["rule"], actor: Actor): boolean {
  return rule?.excludeStarter === true && isStarter(task, actor) && !confirms(rule, actor);
}

/** A decision binds to what was seen, so once the call has changed the caller must say which version that was. */
export function requireVersion(task: Task, call: Call, expected: number | null): void {
  if ((expected ?? 1) === call.version) return;
  const id = publicCallId(task.id, call);
  throw new PerdureError(
    "CONFLICT",
    `Tool call ${id} is at version ${call.version}. Look at it again, and pass that as expectedVersion.`,
  );
}

function hasExpired(call: Call, now: Instant): boolean {
  return call.expiresAt !== null && call.expiresAt <= now;
}

function requireAwaiting(task: Task, call: Call, now: Instant): void {
  const id = publicCallId(task.id, call);
  if (call.status !== "AWAITING_APPROVAL") {
    throw new PerdureError("CONFLICT", `Tool call ${id} is ${call.status}, not awaiting approval.`);
  }
  if (hasExpired(call, now)) {
    throw new PerdureError("CONFLICT", `The approval of tool call ${id} expired at ${isoTime(call.expiresAt ?? now)}.`);
  }
}
