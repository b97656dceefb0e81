import { PerdureError } from "../core/errors.ts";
import { type Json, sameJson } from "../core/json.ts";
import { backoffMs } from "../core/time.ts";
import type { Attachment } from "./attachments.ts";
import { withAttachments } from "./attachments.ts";
import { callsLeft, capOn } from "./budget.ts";
import { type Assessment, newCaution, withCaution } from "./call-caution.ts";
import type { Caution, DoubtCause, Rejection, Verdict } from "./call-events.ts";
import { callRef, findCall, requireCall } from "./call-ids.ts";
import { type Call, isOpen, sentAttempts, wasGivenUp } from "./calls.ts";
import { requireHolder, requireOwner } from "./claim.ts";
import type { NewTaskEvent } from "./events.ts";
import { hooksOf } from "./hooks.ts";
import type { Command, Task } from "./task.ts";
import { ONE_APPROVER, stricterEffect, stricterRule, withoutSubject } from "./tool-rules.ts";

/** Requests calls from code, with no model's reply. They pass the same checks and approvals as a model's. */
export const requestCalls =
  (worker: string, step: number, calls: { name: string; tool: string | null; input: Json }[]): Command =>
  (task) => {
    requireOwner(task, worker);
    if (calls.length === 0) return [];
    const written = calls.map(({ name, input }) => ({ name, arguments: JSON.stringify(input) }));
    return [
      { type: "ToolCallsRequested", data: { step, tools: calls.map(({ tool }) => tool) }, content: { calls: written } },
    ];
  };

/** Nothing may be at work on these calls. */
export const withdrawCalls =
  (calls: readonly Call[]): Command =>
  () =>
    calls.map((call) => ({ type: "ToolCallWithdrawn", data: callRef(call), content: null }));

export interface Refusal {
  rejected: Rejection;
  message: string;
}

/**
 * Takes a pending call as far as it may go: rejected, held for approval, or started. The call is assessed again before
 * each attempt, so a rule that has become stricter is logged and obeyed. `newInput` is what the tool would be given, if
 * that is not what the log has. `risk` says why the call may have been made already.
 */
export const admitCall =
  (worker: string, id: string, assessed: Verdict | Refusal, newInput?: Json, risk: Caution = {}): Command =>
  (task) => {
    const call = requireCall(task, id);
    if (call.undoes === null) requireOwner(task, worker);
    else requireHolder(task, worker);
    if (call.status !== "PENDING") throw new PerdureError("CONFLICT", `Tool call ${id} is ${call.status}.`);
    const refusals =
      call.undoes === null ? hooksOf(task.features, "refusesCall").flatMap((refuses) => refuses(task, call) ?? []) : [];
    if (refusals[0]) return [rejected(call, { rejected: "reply", message: refusals[0] })];
    if ("rejected" in assessed) return [rejected(call, assessed)];
    if (call.effect === null && call.undoes === null && call.tool !== null && isOverCap(task, call.tool)) {
      const message = `The limit of ${capOn(task.budget, call.tool)} calls to ${call.tool} has been reached.`;
      return [rejected(call, { rejected: "cap", message })];
    }
    const verdict = stricterVerdict(task, call, assessed);
    if (verdict.effect === "irreversible" && call.effect !== "irreversible" && call.cutOffBy) {
      const data = { ...callRef(call), attempt: call.attempt, cause: call.cutOffBy };
      const content = { message: "The call was cut off, and its tool is now irreversible." };
      return [{ type: "ToolCallDoubted", data, content }];
    }
    const caution = newCaution(call, risk);
    if (newInput !== undefined) return [withCaution(withInput(call, verdict, newInput), call, caution)];
    if (caution || verdict.effect !== call.effect || !sameJson(verdict.approval, call.rule)) {
      const data = { ...callRef(call), ...verdict };
      return [withCaution({ type: "ToolCallAssessed", data, content: null }, call, caution)];
    }
    const data = { ...callRef(call), attempt: call.attempt + 1, effect: verdict.effect };
    return [{ type: "ToolCallStarted", data, content: null }];
  };

/** Combines a verdict with the one that the call already has, so that its rules never become laxer. */
export function stricterVerdict(task: Task, call: Call, verdict: Verdict): Verdict {
  // An undo is not the user's wish, and must not wait for one who has left.
  const asksSubject = task.subjectRef !== null && call.undoes === null;
  return {
    ...verdict,
    effect: stricterEffect(call.effect ?? "read", verdict.effect),
    approval: stricterRule(call.rule, asksSubject ? verdict.approval : withoutSubject(verdict.approval)),
  };
}

/** Calls that were admitted and have not started yet hold their place under the cap. */
function isOverCap(task: Task, tool: string): boolean {
  const holding = task.calls.filter((call) => call.tool === tool && call.effect && call.attempt === 0 && isOpen(call));
  return holding.length >= callsLeft(task.budget, tool);
}

/**
 * An input that changes after the first assessment makes a new version, which needs its approvals afresh. Where the
 * earlier input may have had an effect, a person decides even if the tool asks for no approval.
 */
function withInput(call: Call, verdict: Verdict, input: Json): Assessment {
  const followsEffect = call.undoes !== null || (sentAttempts(call) > 0 && verdict.effect !== "read");
  const data = {
    ...callRef(call),
    ...verdict,
    approval: stricterRule(verdict.approval, followsEffect ? ONE_APPROVER : null),
    parsed: true as const,
    ...(call.effect !== null && { version: call.version + 1 }),
  };
  return { type: "ToolCallAssessed", data, content: { input } };
}

function rejected(call: Call, { rejected: cause, message }: Refusal): NewTaskEvent {
  return { type: "ToolCallRejected", data: { ...callRef(call), cause }, content: { message } };
}

/**
 * `unsent` says why the attempt never reached its tool, so that another may follow whatever the call's effect.
 * `heldBy` is a feature's event, which says what the call waits for.
 */
export type KnownOutcome =
  | { kind: "succeeded"; result: Json; attachments?: Attachment[] }
  | { kind: "failed"; message: string; unsent?: "serverAway" | "taskLost" | { heldBy: NewTaskEvent } };
/** The attempt ended without saying whether it had its effect. */
export type UnknownOutcome = { kind: "unknown"; cause: DoubtCause; message: string };
export type Outcome = KnownOutcome | UnknownOutcome;

interface AttemptOutcome {
  call: string;
  attempt: number;
  outcome: Outcome;
  /** How often a read or idempotent call is tried again after a throw or a timeout. */
  retries: number;
}

/** Records an attempt's outcome, even from a former owner or on an ended task, since the effect has happened anyway. */
export const recordOutcome =
  ({ call: id, attempt, outcome, retries }: AttemptOutcome): Command =>
  (task) => {
    const call = findCall(task, id);
    if (!call || attempt > call.attempt) return [];
    const current = call.status === "RUNNING" && call.attempt === attempt;
    if (outcome.kind === "unknown") return current ? [withoutOutcome(call, outcome, retries)] : [];
    if (outcome.kind === "failed" && outcome.unsent) {
      if (current || isDoubtedOnlyFor(task, call, attempt)) return postponed(call, outcome);
      // The doubt is then about an earlier attempt, of which this one says nothing.
      if (call.status === "IN_DOUBT" && hasUnresolvedEarlierAttempt(call)) return [];
    }
    return current ? [outcomeEvent(call, attempt, outcome)] : lateOutcomeEvents(call, attempt, outcome);
  };

function hasUnresolvedEarlierAttempt(call: Call): boolean {
  return sentAttempts(call) - 1 > call.resolutions.length;
}

/** Whether the call may go on once this attempt is known not to have been sent. */
function isDoubtedOnlyFor(task: Task, call: Call, attempt: number): boolean {
  const mayGoOn = task.lifecycle.ending === null || call.undoes !== null;
  return mayGoOn && call.status === "IN_DOUBT" && call.attempt === attempt && !hasUnresolvedEarlierAttempt(call);
}

/** Accounts for an attempt whose worker is gone. */
export function abandonAttempt(call: Call, irreversibleNow: boolean): NewTaskEvent {
  const outcome = { kind: "unknown", cause: "crash", message: "The worker stopped while the call ran." } as const;
  return withoutOutcome(irreversibleNow ? { ...call, effect: "irreversible" } : call, outcome, 0);
}

export function resultContent({ result, attachments }: Extract<KnownOutcome, { kind: "succeeded" }>) {
  return { result, ...withAttachments(attachments) };
}

export function outcomeEvent(call: Call, attempt: number, outcome: KnownOutcome): NewTaskEvent {
  const data = { ...callRef(call), attempt };
  return outcome.kind === "succeeded"
    ? { type: "ToolCallSucceeded", data, content: resultContent(outcome) }
    : { type: "ToolCallFailed", data: { ...data, cause: null }, content: { message: outcome.message } };
}

function lateOutcomeEvents(call: Call, attempt: number, outcome: KnownOutcome): NewTaskEvent[] {
  const succeeded = outcome.kind === "succeeded";
  const awaitsAttempt = call.status === "PENDING" || call.status === "AWAITING_APPROVAL";
  const resolution =
    call.resolutions.find((past) => past.attempt === attempt)?.resolution ?? (wasGivenUp(call) ? "FAILED" : undefined);
  if (resolution) {
    const data = { ...callRef(call), attempt, succeeded, contradicts: succeeded !== (resolution === "SUCCEEDED") };
    const content = succeeded ? resultContent(outcome) : { message: outcome.message };
    const arrived: NewTaskEvent = { type: "LateOutcomeArrived", data, content };
    // A retry that has not begun is called off, now that the first attempt is known to have worked.
    return succeeded && awaitsAttempt
      ? [{ ...arrived, content: null }, outcomeEvent(call, attempt, outcome)]
      : [arrived];
  }
  if (call.status === "IN_DOUBT") return attempt === call.attempt ? [outcomeEvent(call, attempt, outcome)] : [];
  const stillWanted = awaitsAttempt || (call.status === "RUNNING" && call.effect !== "irreversible");
  const changedTheWorld = call.status === "CANCELLED" && call.effect !== "read";
  return succeeded && (stillWanted || changedTheWorld) ? [outcomeEvent(call, attempt, outcome)] : [];
}

const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 30_000;

/** Attempts that may end through no fault of the tool: by a shutdown, a crash, or a server that is still at work. */
const INTERRUPTIONS_MAX = 20;

function withoutOutcome(call: Call, { cause, message }: UnknownOutcome, retries: number): NewTaskEvent {
  const data = { ...callRef(call), attempt: call.attempt, cause };
  if (call.effect === "irreversible") return { type: "ToolCallDoubted", data, content: { message } };
  const toolsFault = cause === "throw" || cause === "timeout";
  if (toolsFault && call.failures >= retries) return { type: "ToolCallFailed", data, content: { message } };
  const interruptions = sentAttempts(call) - call.failures;
  if (cause === "abort" && interruptions >= INTERRUPTIONS_MAX) {
    const content = { message: `${interruptions} attempts ended with no outcome. The last: ${message}` };
    return { type: call.effect === "read" ? "ToolCallFailed" : "ToolCallDoubted", data, content };
  }
  // Crashes are counted and paced by the task's claims, which must see the call run again to find what causes them.
  const earlier = toolsFault ? call.failures : interruptions - 1;
  const retryInMs = cause === "crash" ? 0 : backoffMs(earlier, FIRST_BACKOFF_MS, MAX_BACKOFF_MS);
  return { type: "ToolCallInterrupted", data: { ...data, retryInMs }, content: { message } };
}

function postponed(call: Call, { message, unsent }: Extract<KnownOutcome, { kind: "failed" }>): NewTaskEvent[] {
  const event = (when: { retryInMs: number; taskLost?: true; held?: true }): NewTaskEvent => ({
    type: "ToolCallPostponed",
    data: { ...callRef(call), attempt: call.attempt, ...when },
    content: { message },
  });
  if (typeof unsent === "object") return [unsent.heldBy, event({ retryInMs: 0, held: true })];
  if (unsent === "taskLost") return [event({ retryInMs: 0, taskLost: true })];
  return [event({ retryInMs: backoffMs(call.unsent ?? 0, FIRST_BACKOFF_MS, MAX_BACKOFF_MS) })];
}
