/** Turns a stored outcome into what the code's promise gives or throws. The code gets copies, which it may change. */

import type { Json } from "../../domain/core/json.ts";
import { asObject, copyOf } from "../../domain/core/json.ts";
import type { Instant } from "../../domain/core/time.ts";
import { parseDuration } from "../../domain/core/time.ts";
import { TOOK_EFFECT } from "../../domain/task/call-doubt.ts";
import { endingOf } from "../../domain/task/call-payloads.ts";
import type { Call } from "../../domain/task/calls.ts";
import type { EventOf, TaskEvent } from "../../domain/task/events.ts";
import type { Log } from "../log/log.ts";
import { FlowError } from "./contract.ts";
import type { CallRequest, StepRequest } from "./requests.ts";

export interface Delivery {
  /** The time that `flow.now` gives from then on. */
  at: Instant;
  settle(): void;
}

export function stepDelivery(step: StepRequest, { data, content, at }: EventOf<"StepRecorded">): Delivery {
  const { result, error } = content ?? {};
  return {
    at: data.supplied?.at ?? at,
    settle() {
      if (error) step.reject(Object.assign(new Error(error.message), error));
      else step.resolve(result === undefined ? undefined : copyOf(result));
    },
  };
}

/** `source` holds the call's outcome, and `origin` is the event that this was first logged in. */
export function callDelivery(request: CallRequest, call: Call, source: TaskEvent, origin: TaskEvent): Delivery {
  const ending = endingOf(call, () => source);
  return {
    at: origin.at,
    settle() {
      if (!ending?.ok)
        request.reject(new FlowError(reasonIn(origin), ending ? ending.prefix + ending.value : "The call failed."));
      else if (call.tool === "sleep") request.resolve(undefined);
      else if (call.tool === "wait_for_signal" && "or" in asObject(request.input))
        request.resolve(namedSignal(request, ending.value, origin));
      else request.resolve(ending.value === TOOK_EFFECT ? null : copyOf(ending.value));
    },
  };
}

/** A dry run that simulates a wait for several signals gets the first of them. */
function namedSignal({ input }: CallRequest, payload: Json, origin: TaskEvent): Json {
  const name = origin.type === "SignalReceived" ? origin.content?.name : asObject(input).name;
  return { name: name ?? null, payload: copyOf(payload) };
}

/** A simulated call takes no time, except that a sleep takes as long as it says. */
export function simulatedEnd({ name, input }: CallRequest, now: Instant): Instant {
  const { duration, until } = asObject(name === "sleep" && input);
  return typeof until === "string" ? Date.parse(until) : now + (parseDuration(String(duration)) ?? 0);
}

function reasonIn({ type, data }: TaskEvent): FlowError["reason"] {
  if (type === "ToolCallDenied" || type === "ApprovalExpired") return "denied";
  if (type !== "ToolCallFailed") return "failed";
  return data.cause === "timeout" || data.tool === "wait_for_signal" || data.tool === "ask_person"
    ? "timeout"
    : "failed";
}

/** A dry run is shown the time and the kind of outcome that its parent saw, so that it takes the same path. */
export async function originOf(log: Log, taskId: string, outcome: TaskEvent): Promise<TaskEvent> {
  if (outcome.type !== "ToolCallReplayed" || outcome.data.sourceRevision === null) return outcome;
  const { stream } = await log.requireOfTask(taskId, outcome.revision);
  const forked = log.peekTaskEvent(await log.storedAt({ stream, revision: 0 }));
  if (forked.type !== "TaskForked") return outcome;
  const { parent } = forked.data;
  return originOf(log, parent, await log.readTaskEvent(parent, outcome.data.sourceRevision));
}
