import type { Actor } from "../core/actor.ts";
import type { JsonObject } from "../core/json.ts";
import type { Instant } from "../core/time.ts";
import { type Caution, callEvents, type DoubtCause, type Resolution, type Verdict } from "./call-events.ts";
import type { EventOf, TaskEvent } from "./events.ts";
import type { ApprovalRule, Effect } from "./tool-rules.ts";
import { votesNeeded } from "./tool-rules.ts";
import { votesGiven } from "./votes.ts";

export const CALL_STATUSES = [
  "PENDING",
  "AWAITING_APPROVAL",
  "RUNNING",
  "SUCCEEDED",
  "FAILED",
  "DENIED",
  "IN_DOUBT",
  "CANCELLED",
] as const;
export type CallStatus = (typeof CALL_STATUSES)[number];

interface Approval {
  actor: Actor;
  approved: boolean;
  byStarter: boolean;
  version: number;
  revision: number;
  at: Instant;
}

/** What is shown of a call. Its arguments and result stay in the events that the revisions point at. */
export interface CallSummary {
  /** `<step>.<index>`, unique in its task. An undo has the id of what it undoes, and `.undo<round>`. */
  id: string;
  undoes: string | null;
  step: number;
  index: number;
  tool: string | null;
  status: CallStatus;
  version: number;
  /** Null until the call has been assessed. */
  effect: Effect | null;
  rule: ApprovalRule | null;
  caution?: Caution;
  auditFields: JsonObject | null;
  approvals: readonly Approval[];
  expiresAt: Instant | null;
  attempt: number;
  /** What interrupted the latest attempt before it had an outcome. */
  cutOffBy: DoubtCause | null;
  contradicted: boolean;
  /** Set if the call's outcome did not come from running it. */
  supplied: EventOf<"ToolCallReplayed">["data"]["how"] | null;
  requestRevision: number;
  editRevision: number | null;
  /** The assessment that holds its input, where that differs from the arguments that were written. */
  inputRevision?: number;
  outcomeRevision: number | null;
  requestedAt: Instant;
  finishedAt: Instant | null;
}

export interface Call extends CallSummary {
  /** How many attempts threw or timed out. */
  failures: number;
  /** How many attempts were not sent, as when the tool's server was down. */
  unsent?: number;
  retryAt: Instant | null;

  /** Set if the call was cancelled while nothing was at work on it. */
  withdrawn?: true;

  reconcilable: boolean;
  /** Whether the tool's `reconcile` has been asked about the latest attempt. */
  reconciled: boolean;
  resolutions: readonly { attempt: number; resolution: Resolution }[];
  /** The arguments that attempts ran with and a later version has replaced, oldest first. */
  replaced?: readonly Pick<Call, "attempt" | "editRevision" | "inputRevision" | "auditFields">[];
}

type CallEvent = EventOf<keyof typeof callEvents>;

export function isCallEvent(event: TaskEvent): event is CallEvent {
  return Object.hasOwn(callEvents, event.type);
}

/** `ToolCallsRequested`, or a feature's event with the same fields, such as a model's reply. */
type CallRequest = Extract<TaskEvent, { data: { step: number; tools: (string | null)[] } }>;

export function requestsCalls(event: TaskEvent): event is CallRequest {
  return "step" in event.data && "tools" in event.data;
}

/** Whether the call still holds up its step. */
export function isOpen({ status }: Pick<CallSummary, "status">): boolean {
  return status === "PENDING" || status === "AWAITING_APPROVAL" || status === "RUNNING" || status === "IN_DOUBT";
}

/** Attempts that may have reached the tool. */
export function sentAttempts(call: Pick<Call, "attempt" | "unsent">): number {
  return call.attempt - (call.unsent ?? 0);
}

/** An idempotent call that failed by timing out may yet report that it had its effect. */
export function wasGivenUp(call: Call): boolean {
  return call.status === "FAILED" && call.effect === "idempotent" && call.cutOffBy === "timeout";
}

/** Whether a fork supplied the call's outcome in place of running its tool. An imported or reported call did run, elsewhere. */
export function wasSimulated({ supplied }: Call): boolean {
  return supplied !== null && supplied !== "imported" && supplied !== "reported";
}

/** A call that has ended can still get a late outcome from an attempt that was interrupted. */
export function canStillChange(call: Call): boolean {
  return (
    isOpen(call) || (call.status === "CANCELLED" && !call.withdrawn) || call.resolutions.length > 0 || wasGivenUp(call)
  );
}

/** Keeps the calls of the last two steps, and older ones only while they can change. */
export function evolveCalls(calls: readonly Call[], event: TaskEvent): readonly Call[] {
  if (requestsCalls(event)) {
    const kept = calls.filter((call) => call.step >= event.data.step - 1 || canStillChange(call));
    return [...kept, ...event.data.tools.map((tool, index) => newCall(event, event.data.step, index, tool))];
  }
  if (event.type === "UndoRequested") {
    const { call: id, tool, undoes } = event.data;
    const undo = { ...newCall(event, 0, 0, tool), id, undoes, editRevision: event.revision };
    return [...calls.filter(canStillChange), undo];
  }
  if (event.type === "TaskForked") return calls.map((call) => inherited(call, event));
  if (event.type === "TaskCancelled") return calls.map((call) => cancelled(call, event));
  if (!isCallEvent(event)) return calls;
  return calls.map((call) => (call.id === event.data.call ? evolveCall(call, event) : call));
}

function newCall({ revision, at }: TaskEvent, step: number, index: number, tool: string | null): Call {
  return {
    id: `${step}.${index}`,
    undoes: null,
    step,
    index,
    tool,
    status: "PENDING",
    version: 1,
    effect: null,
    rule: null,
    auditFields: null,
    approvals: [],
    expiresAt: null,
    attempt: 0,
    contradicted: false,
    supplied: null,
    requestRevision: revision,
    editRevision: null,
    outcomeRevision: null,
    requestedAt: at,
    finishedAt: null,
    failures: 0,
    retryAt: null,
    cutOffBy: null,
    reconcilable: false,
    reconciled: false,
    resolutions: [],
  };
}

function evolveCall(call: Call, event: CallEvent): Call {
  switch (event.type) {
    case "ToolCallAssessed":
      return withApprovalStatus(assessed(call, event), event.at);
    case "ToolCallEdited": {
      const { inputRevision, ...edited } = withVerdict(superseded(call, event.data.version), event.data);
      return withApprovalStatus({ ...edited, editRevision: event.revision }, event.at);
    }
    case "ToolCallApproved":
      return withApprovalStatus(voted(call, event), event.at);
    case "ToolCallDenied":
      return finished(voted(call, event), "DENIED", event);
    case "ApprovalExpired":
      return finished(call, "DENIED", event);
    case "ToolCallStarted":
      return {
        ...call,
        status: "RUNNING",
        attempt: event.data.attempt,
        retryAt: null,
        cutOffBy: null,
        reconciled: false,
      };
    case "ToolCallSucceeded":
      return finished(asAttempted(call, event.data.attempt), "SUCCEEDED", event);
    case "ToolCallReplayed":
      return replayed(call, event);
    case "WaitAnswered":
      return { ...finished(call, "SUCCEEDED", event), outcomeRevision: event.data.source };
    case "ToolCallWithdrawn":
      return { ...finished(call, "CANCELLED", event), withdrawn: true };
    case "UndoRequested":
      return call;
    case "ToolCallRejected":
      return finished(call, "FAILED", event);
    case "ToolCallFailed":
      return finished({ ...call, cutOffBy: event.data.cause }, "FAILED", event);
    case "ToolCallInterrupted": {
      const { cause, retryInMs } = event.data;
      const failures = call.failures + (cause === "throw" || cause === "timeout" ? 1 : 0);
      const retryAt = retryInMs > 0 ? event.at + retryInMs : null;
      return { ...call, status: "PENDING", failures, cutOffBy: cause, retryAt };
    }
    case "ToolCallPostponed": {
      const unsent = (call.unsent ?? 0) + 1;
      // An attempt before these may have been cut off, which matters if the tool becomes irreversible.
      const cutOffBy = call.attempt > unsent && call.effect !== "irreversible" ? "abort" : null;
      const retryAt = event.data.taskLost || event.data.held ? null : event.at + event.data.retryInMs;
      return { ...call, status: "PENDING", unsent, cutOffBy, retryAt, outcomeRevision: null };
    }
    case "ToolCallDoubted":
      return doubted(call, event.data.cause, event);
    case "ReconciliationFailed":
      return { ...call, reconciled: true };
    case "ToolCallResolved":
      return resolved(call, event);
    case "LateOutcomeArrived":
      return { ...call, contradicted: call.contradicted || event.data.contradicts };
  }
}

function replayed(before: Call, event: EventOf<"ToolCallReplayed">): Call {
  const { succeeded, how, editedBy, parsed, auditFields } = event.data;
  const { inputRevision, ...unparsed } = before;
  const call = editedBy ? { ...unparsed, editRevision: event.revision } : before;
  return {
    ...finished(call, succeeded ? "SUCCEEDED" : "FAILED", event),
    ...(parsed && { inputRevision: event.revision }),
    ...(auditFields && { auditFields }),
    supplied: how,
  };
}

function withVerdict(call: Call, { effect, approval, reconcilable, auditFields }: Verdict): Call {
  return { ...call, effect, rule: approval, reconcilable, auditFields };
}

function assessed(before: Call, { data, revision }: EventOf<"ToolCallAssessed">): Call {
  const call = withVerdict(data.version === undefined ? before : superseded(before, data.version), data);
  return { ...call, ...(data.parsed && { inputRevision: revision }), ...(data.caution && { caution: data.caution }) };
}

/** New arguments void the call's approvals. Approvals that an attempt has run under stay on record. */
function superseded(call: Call, version: number): Call {
  const hasRun = call.attempt > 0 && !call.resolutions.some(({ attempt }) => attempt === call.attempt);
  const approvals = call.approvals.filter((approval) => hasRun || approval.version !== call.version);
  const { attempt, editRevision, inputRevision, auditFields } = call;
  const replaced = [...(call.replaced ?? []), { attempt, editRevision, inputRevision, auditFields }];
  return { ...call, version, approvals, expiresAt: null, retryAt: null, ...(attempt > 0 && { replaced }) };
}

/** An earlier attempt can still report its success, and the call then shows the arguments that took effect. */
function asAttempted(call: Call, attempt: number): Call {
  const ranWith = call.replaced?.find((earlier) => earlier.attempt >= attempt);
  return ranWith ? { ...call, ...ranWith, attempt: call.attempt } : call;
}

function withApprovalStatus(call: Call, at: Instant): Call {
  const { rule } = call;
  if (!rule || votesGiven(call) === votesNeeded(rule)) return { ...call, status: "PENDING", expiresAt: null };
  const expiresAt = call.expiresAt ?? (rule.expiresInMs === null ? null : at + rule.expiresInMs);
  return { ...call, status: "AWAITING_APPROVAL", expiresAt };
}

function voted(call: Call, event: EventOf<"ToolCallApproved" | "ToolCallDenied">): Call {
  const { actor, revision, at } = event;
  const approved = event.type === "ToolCallApproved";
  const byStarter = approved && event.data.byStarter;
  const vote = { actor, approved, byStarter, version: event.data.version, revision, at };
  return { ...call, approvals: [...call.approvals, vote] };
}

function finished(call: Call, status: CallStatus, { revision, at }: TaskEvent): Call {
  return { ...call, status, outcomeRevision: revision, finishedAt: at, expiresAt: null, retryAt: null };
}

function doubted(call: Call, cutOffBy: DoubtCause, { revision }: TaskEvent): Call {
  return { ...call, status: "IN_DOUBT", effect: "irreversible", cutOffBy, retryAt: null, outcomeRevision: revision };
}

function resolved(before: Call, event: EventOf<"ToolCallResolved">): Call {
  const { attempt, resolution } = event.data;
  const call = { ...before, resolutions: [...before.resolutions, { attempt, resolution }] };
  if (resolution !== "RETRY") return finished(call, resolution, event);
  return withApprovalStatus({ ...call, version: call.version + 1, outcomeRevision: null }, event.at);
}

function cancelled(call: Call, event: EventOf<"TaskCancelled">): Call {
  if (!isOpen(call) || call.status === "IN_DOUBT") return call;
  if (call.status === "RUNNING" && call.effect === "irreversible") return doubted(call, "abort", event);
  return finished(call, "CANCELLED", event);
}

/** In a fork, an open call starts again with no approvals. */
function inherited(call: Call, event: EventOf<"TaskForked">): Call {
  if (!isOpen(call)) return call;
  const { caution, ...uncautioned } = call;
  const restarted = {
    ...uncautioned,
    approvals: [],
    rule: null,
    expiresAt: null,
    retryAt: null,
    cutOffBy: null,
    reconcilable: false,
    outcomeRevision: null,
  };
  return event.data.doubted.includes(call.id)
    ? { ...doubted(restarted, "crash", event), rule: call.rule }
    : { ...restarted, status: "PENDING" };
}
