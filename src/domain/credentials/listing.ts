import { z } from "zod";
import { backoffMs, type Instant } from "../core/time.ts";
import { eventType, explanation } from "../log/event-type.ts";
import type { Feature } from "../task/feature.ts";
import { errorIn, isActive } from "../task/lifecycle.ts";
import type { ScheduledAction } from "../task/policy.ts";
import type { Command } from "../task/task.ts";

const FIRST_BACKOFF_MS = 1000;
const MAX_BACKOFF_MS = 120_000;
/** With backoff, this many take about 15 minutes. */
export const NOTIFY_AFTER_FAILED_LISTINGS = 14;

const taskEvents = {
  ToolListingFailed: eventType(z.object({ server: z.string(), retryAt: z.number() }), explanation, {
    says: ({ server }) => `The MCP server ${server} did not list its tools, and will be asked again.`,
    logLevel: "warn",
    quotedInState: true,
  }),
};
type TaskEvents = typeof taskEvents;

declare module "../task/events.ts" {
  interface TaskEventTypes extends TaskEvents {}
}
declare module "../task/task.ts" {
  interface Task {
    /** Set while an MCP server fails to list the tools of the task's account. */
    listingRetry: { server: string; at: Instant; failures: number; agentVersion: string } | null;
  }
}

/** Whether the action has to wait until the task knows its tools. */
export const needsTools = ({ kind }: ScheduledAction): boolean =>
  kind === "callModel" || kind === "runCall" || kind === "runWorkflow";

export const listingRetryFeature: Feature = {
  taskEvents,
  initialState: () => ({ listingRetry: null }),
  evolve({ listingRetry, lifecycle, agentVersion }, event) {
    const withError = (error: string | null) => (isActive(lifecycle) ? { ...lifecycle, error } : lifecycle);
    if (event.type === "ToolListingFailed") {
      const { server, retryAt: at } = event.data;
      const failures = (listingRetry?.failures ?? 0) + 1;
      return { listingRetry: { server, at, failures, agentVersion }, lifecycle: withError(errorIn(event.content)) };
    }
    if (!listingRetry) return undefined;
    if (event.type === "CredentialAwaited") return { listingRetry: null };
    const isOver =
      (event.type === "ToolsListed" && event.data.server === listingRetry.server) ||
      event.type === "TaskResumed" ||
      event.type === "TaskForked" ||
      agentVersion !== listingRetry.agentVersion;
    return isOver ? { listingRetry: null, lifecycle: withError(null) } : undefined;
  },
  amendSchedule: ({ listingRetry }, actions) =>
    listingRetry
      ? actions.map((action) => (needsTools(action) ? { ...action, at: Math.max(action.at, listingRetry.at) } : action))
      : actions,
  waitsFor: { TIMER: ({ listingRetry }) => listingRetry !== null && `the MCP server ${listingRetry.server}` },
  isDelayed: ({ listingRetry }) => listingRetry !== null,
};

export const recordListingFailure =
  (server: string, message: string): Command =>
  ({ lifecycle, listingRetry }, { now }) => {
    if (lifecycle.ending) return [];
    const retryAt = now + backoffMs(listingRetry?.failures ?? 0, FIRST_BACKOFF_MS, MAX_BACKOFF_MS);
    return [{ type: "ToolListingFailed", data: { server, retryAt }, content: { message } }];
  };
