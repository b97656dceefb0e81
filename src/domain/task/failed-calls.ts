import { type Call, isCallEvent } from "./calls.ts";
import type { TaskEvent } from "./events.ts";

/** The task forgets finished calls, so it keeps this account of those that ended as `FAILED`. */
export interface FailedCalls {
  count: number;
  /** Each tool is listed once. A call to a tool that does not exist is counted, but not listed. */
  tools: readonly string[];
}

export const NO_FAILED_CALLS: FailedCalls = { count: 0, tools: [] };

/** `calls` are the task's calls after the event. */
export function evolveFailedCalls(failed: FailedCalls, event: TaskEvent, calls: readonly Call[]): FailedCalls {
  if (!isCallEvent(event)) return failed;
  const call = calls.find(({ status, outcomeRevision }) => status === "FAILED" && outcomeRevision === event.revision);
  if (!call) return failed;
  const tools = call.tool === null || failed.tools.includes(call.tool) ? failed.tools : [...failed.tools, call.tool];
  return { count: failed.count + 1, tools };
}
