import { callLabels } from "../../domain/audit/labels.ts";
import { isSubjectActor } from "../../domain/core/actor.ts";
import { asObject, isJsonObject } from "../../domain/core/json.ts";
import { counted } from "../../domain/core/text.ts";
import { isoTime } from "../../domain/core/time.ts";
import { describeEvent } from "../../domain/log/describe-event.ts";
import type { CallBasicsFragment, CallDetailsFragment, EventFragment, TaskFragment } from "./operations.ts";
import { indented, oneLine } from "./output.ts";
import type { EventRecord } from "./records.ts";

export function statusText({ status, waitingFor }: Pick<TaskFragment, "status" | "waitingFor">): string {
  return waitingFor.length > 0 ? `${status} (${waitingFor.join(", ").toLowerCase()})` : status;
}

export function usageText({ usage }: TaskFragment): string {
  const cached = usage.cacheHitRate ? ` (${Math.round(usage.cacheHitRate * 100)}% of the input cached)` : "";
  const cost = usage.costUsd === null ? "" : `, $${usage.costUsd.toFixed(4)}`;
  return `${counted(usage.steps, "step")}, ${usage.estimated ? "about " : ""}${usage.totalTokens} tokens${cached}${cost}`;
}

/** An end user is not shown a call's details. */
export type ShownCall = CallBasicsFragment & Partial<CallDetailsFragment>;

export function callStatusText(call: ShownCall): string {
  const { status, approvalsGiven, approversNeeded, awaitsSubject, version, kind = "REAL" } = call;
  const count = `${approvalsGiven} of ${approversNeeded}${awaitsSubject ? ", for the user to confirm" : ""}`;
  const note = status === "AWAITING_APPROVAL" ? ` (${count})` : "";
  const caution = status === "AWAITING_APPROVAL" && call.caution ? ["may have been made already"] : [];
  return [
    `${status}${note}`,
    ...(version > 1 ? [`version ${version}`] : []),
    ...caution,
    ...callLabels({ ...call, kind }),
  ].join(", ");
}

/** Formats an event as one line. */
export function eventLine(event: EventFragment): string {
  const who = event.actor.startsWith("worker:") ? "" : ` by ${personOf(event)}`;
  return `${String(event.revision).padStart(4)}  ${event.at.slice(11, 23)}  ${event.type}${who}  ${describeEvent(event)}`.trimEnd();
}

const personOf = (event: EventFragment) => event.onBehalfOf ?? event.actor;
const voterOf = (event: EventFragment) => (isSubjectActor(personOf(event)) ? "the user" : personOf(event));
const because = ({ content }: EventRecord) => oneLine(content?.message ?? "", 400);

function callLines(content: EventRecord["content"]): string | undefined {
  const calls = Array.isArray(content?.calls) ? content.calls.filter(isJsonObject) : [];
  return calls.map((call) => `> ${call.name} ${oneLine(call.arguments)}`).join("\n") || undefined;
}

const PROGRESS: Record<string, (event: EventRecord) => string | undefined> = {
  ModelReplied: ({ data, content }) => {
    if (data.nonAnswer === "blank") return "! The reply was blank.";
    if (data.nonAnswer) return "! The reply has a tool call written as text, so nothing was run.";
    return Array.isArray(data.tools) && data.tools.length > 0 ? callLines(content) : undefined;
  },
  ToolCallsRequested: ({ content }) => callLines(content),
  StepRecorded: ({ data, content }) =>
    `> step ${oneLine(content?.name)}${data.succeeded ? `: ${oneLine(content?.result ?? "done")}` : ` threw: ${oneLine(asObject(content?.error).message)}`}`,
  WorkflowContinued: ({ content }) => `\nStarted afresh with ${oneLine(content?.input)}`,
  WorkflowReturned: ({ content }) => `\n${JSON.stringify(content?.result ?? null, null, 2)}`,
  ModelFailed: (event) => {
    const { retry } = event.data;
    return isJsonObject(retry)
      ? `! ${because(event)} Trying again in ${Math.ceil(Number(retry.inMs) / 1000)} s.`
      : undefined;
  },
  ToolCallSucceeded: ({ data, content }) => indented(`${data.tool}: ${oneLine(content?.result)}`),
  ToolCallReplayed: ({ data, content }) =>
    indented(`${data.tool} (${data.how}): ${oneLine(content?.result ?? content?.message)}`),
  ToolCallFailed: (event) => indented(`${event.data.tool} failed: ${because(event)}`),
  ToolCallRejected: (event) => indented(`Rejected: ${because(event)}`),
  ToolCallInterrupted: (event) => indented(`${event.data.tool} will be tried again: ${because(event)}`),
  ToolCallPostponed: (event) =>
    indented(
      `${event.data.tool} ${event.data.taskLost ? "starts again" : event.data.held ? "is waiting" : "is waiting for its server"}: ${because(event)}`,
    ),
  ToolCallDoubted: (event) => indented(`${event.data.tool} is in doubt: ${because(event)}`),
  ToolCallResolved: ({ data }) => indented(`${data.tool} was resolved: ${data.resolution}`),
  ToolCallApproved: (event) => indented(`${event.data.tool} was approved by ${voterOf(event)}`),
  ToolCallDenied: (event) => indented(`${event.data.tool} was denied by ${voterOf(event)}`),
  WaitBegan: ({ data, content }) => {
    const until = typeof data.until === "number" ? ` until ${isoTime(data.until)}` : "";
    if (data.reason === "INPUT") return `? ${content?.text}`;
    if (data.reason === "SIGNAL") return indented(`Waiting for the signal ${oneLine(content?.text)}${until}`);
    return data.reason === "TIMER" ? indented(`Sleeping${until}`) : undefined;
  },
  StageStarted: ({ data }) => `\nStage ${data.stage}${data.attempt === 1 ? "" : `, attempt ${data.attempt}`}`,
  StageFailed: (event) => `! ${because(event)}`,
  VerificationFailed: (event) => `! ${because(event)}`,
  VerificationPassed: () => indented("Verification passed"),
  SummaryWritten: () => indented("Earlier turns were summarised"),
  ChildCreated: ({ data }) => indented(`Child task ${data.child}`),
  WorkspaceOpened: ({ data }) =>
    data.found === "rebuilt" ? indented("The workspace was rebuilt from its snapshot") : undefined,
  WorkspaceDrifted: (event) => `! ${because(event)}`,
  ApprovalExpired: ({ data }) => indented(`The approval of ${data.tool} expired`),
};

/** Returns the line that `perdure run` prints for this event, if any. Replies are printed separately. */
export function progressLine(event: EventRecord): string | undefined {
  return PROGRESS[event.type]?.(event);
}
