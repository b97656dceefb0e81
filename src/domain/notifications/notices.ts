import { capText, type SpendCap } from "../agent/spend-cap.ts";
import type { VerificationResult } from "../audit/verification.ts";
import { canonicalJson } from "../core/json.ts";
import { counted } from "../core/text.ts";
import { type Instant, isoTime } from "../core/time.ts";
import { credentialText } from "../credentials/credential.ts";
import { awaitedNames } from "../credentials/feature.ts";
import { NOTIFY_AFTER_FAILED_LISTINGS } from "../credentials/listing.ts";
import { ownershipOf } from "../log/owner.ts";
import { spentMeasures } from "../task/budget.ts";
import { needsReconciling } from "../task/call-doubt.ts";
import { publicCallId } from "../task/call-ids.ts";
import type { TaskEvent, WaitReason } from "../task/events.ts";
import { isHelper } from "../task/helpers.ts";
import { isActive } from "../task/lifecycle.ts";
import { waitingFor } from "../task/status.ts";
import type { Task } from "../task/task.ts";
import { approvalsAsked } from "../task/tool-rules.ts";
import { awaitsSubject } from "../task/votes.ts";
import { waitsFor } from "../task/waits.ts";
import type { Notice } from "./notification.ts";

export const NOTIFYING_EVENTS = [
  "ToolCallAssessed",
  "ToolCallResolved",
  "ToolCallDoubted",
  "ReconciliationFailed",
  "WaitBegan",
  "TaskReleased",
  "TaskPaused",
  "TaskCompleted",
  "TaskFailed",
  "TaskCancelled",
  "SpendCapReached",
  "CredentialAwaited",
] satisfies TaskEvent["type"][];

/** Nobody is notified of a model that has been failing for less than this. */
const NOTIFY_AFTER_MODEL_WAIT_MS = 15 * 60_000;

/** By this attempt, a call has waited for its server about as long as that. */
const NOTIFY_AFTER_UNSENT_ATTEMPTS = 36;

/**
 * The notices that an event causes. `task` is the current state, so that nobody is notified of something that has been
 * dealt with since. `reply` is the task's last reply.
 */
export function noticesOf(event: TaskEvent, task: Task, reply: string | null): Notice[] {
  const { id, agent, lifecycle } = task;
  const notice = (
    topic: Notice["topic"],
    type: string,
    key: string | number,
    what: string,
    more = {},
    text: string | null = null,
  ): Notice => ({
    topic,
    type: `task.${type}`,
    key: `${id} ${type} ${key}`,
    summary: `Task ${id} of ${agent} ${what}.`,
    details: { taskId: id, agent, trigger: task.origin?.trigger ?? null, ...more },
    ...ownershipOf(task),
    text,
  });
  const needs = (reason: WaitReason, key: string | number, what: string, more = {}, text: string | null = null) =>
    notice("attention", "waiting", `${reason} ${key}`, `is waiting for ${what}`, { waitingFor: reason, ...more }, text);
  const forCalls = () =>
    task.calls.flatMap((call) => {
      const named = { toolCallId: publicCallId(id, call), tool: call.tool, version: call.version };
      const key = `${call.id} ${call.version}`;
      const asked = call.rule && awaitsSubject(call) ? approvalsAsked(call.rule) : "approval";
      const what = `${asked}: ${call.tool}${call.caution ? ", which may have been made already" : ""}`;
      if (call.status === "AWAITING_APPROVAL")
        return [needs("APPROVAL", key, what, { ...named, ...(awaitsSubject(call) && { awaitsSubject: true }) })];
      const inDoubt = call.status === "IN_DOUBT" && !needsReconciling(call);
      return inDoubt ? [needs("RESOLUTION", key, `resolution: ${call.tool} is in doubt`, named)] : [];
    });
  switch (event.type) {
    case "WaitBegan": {
      const isOpenQuestion = waitsFor(task, "INPUT").some(({ revision }) => revision === event.revision);
      return isOpenQuestion
        ? [needs("INPUT", event.revision, "an answer", { questionRevision: event.revision }, event.content?.text)]
        : [];
    }
    case "TaskReleased": {
      if (task.model.waitedMs >= NOTIFY_AFTER_MODEL_WAIT_MS && isActive(lifecycle)) {
        return [needs("TIMER", task.model.steps, "its model, which keeps failing", {}, lifecycle.error)];
      }
      const held = task.calls.find(
        (call) => call.retryAt !== null && (call.unsent ?? 0) >= NOTIFY_AFTER_UNSENT_ATTEMPTS,
      );
      if (held && isActive(lifecycle))
        return [needs("TIMER", held.id, `the server of ${held.tool}`, {}, lifecycle.error)];
      const { listingRetry } = task;
      if (listingRetry && listingRetry.failures >= NOTIFY_AFTER_FAILED_LISTINGS && isActive(lifecycle)) {
        const { server } = listingRetry;
        return [needs("TIMER", `${server} ${task.model.steps}`, `the MCP server ${server}`, {}, lifecycle.error)];
      }
      const spent = waitingFor(task).includes("BUDGET") ? spentMeasures(task.budget) : [];
      return spent.length > 0
        ? [needs("BUDGET", JSON.stringify(task.budget.limits), `budget: ${spent.join(", ")}`)]
        : [];
    }
    case "TaskPaused": {
      const what = `has paused (${event.data.cause})`;
      return [notice("paused", "paused", event.revision, what, event.data, event.content?.message)];
    }
    case "TaskCompleted":
    case "TaskFailed":
    case "TaskCancelled": {
      const word = lifecycle.ending?.toLowerCase() ?? "ended";
      const what = `${word === "cancelled" ? "was" : "has"} ${word}`;
      const ended = notice("ended", word, "", what, {}, lifecycle.error ?? reply);
      return [...(task.delegation.lineage || isHelper(agent) ? [] : [ended]), ...forCalls()];
    }
    case "CredentialAwaited": {
      const { name } = event.data;
      const isOpen = awaitedNames(task).includes(name);
      return isOpen
        ? [needs("CREDENTIAL", `${name} ${task.model.steps}`, credentialText(name), { credential: name })]
        : [];
    }
    case "SpendCapReached":
      return [capNotice(event.data)];
    default:
      return forCalls();
  }
}

/** Runs that keep failing in the same places give one notice. It names no content, and leaves the details to the API. */
export function verificationNotice(
  { failingSince, problemCount }: VerificationResult,
  problems: readonly { stream: string | null }[],
): Notice {
  const streams = [...new Set(problems.flatMap(({ stream }) => stream ?? []))].sort();
  const place = streams.length === 0 ? "" : `, in ${streams[0]}${streams.length > 1 ? " and elsewhere" : ""}`;
  return {
    topic: "audit",
    type: "verification.failed",
    key: canonicalJson({ failingSince, streams }),
    summary: `The scheduled verification of the log found ${counted(problemCount, "problem")}${place}. See "perdure verify --last".`,
    details: { agent: null, failingSince, problems: problemCount, streams },
    subjectRef: null,
    text: null,
  };
}

export function capNotice({ agent, tenantRef, period, measure, limit, until }: SpendCap & { until: Instant }): Notice {
  const details = { agent, period, measure, limit, until: isoTime(until) };
  const summary = `Model calls and scheduled runs are held: ${capText({ ...details, tenantRef, until })}.`;
  const key = canonicalJson(details);
  return {
    topic: "cap",
    type: "spend.capped",
    key,
    summary,
    details,
    subjectRef: null,
    ...(tenantRef && { keyRef: tenantRef }),
    text: null,
  };
}
