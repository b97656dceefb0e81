import type { Json, JsonObject } from "../../domain/core/json.ts";
import type { TriggerDefinition } from "../../domain/triggers/commands.ts";

export interface HeartbeatContext {
  /** The scheduled instant. */
  at: Date;
  /** What the last run left behind, unless that failed. Null before the first. */
  state: Json;
  previous: { taskId: string; result: Json; completedAt: Date } | null;
  signal: AbortSignal;
}

/** Anything falsy means that there is no work. `data` goes to the model, and `state` holds unless the run fails. */
type HeartbeatResult = boolean | null | undefined | { data?: unknown; state?: unknown };
export type HeartbeatCheck = (context: HeartbeatContext) => HeartbeatResult | Promise<HeartbeatResult>;

export interface WebhookRequest {
  /** The headers, by their names in lower case. */
  headers: Record<string, string | undefined>;
  /** The body exactly as it was sent. */
  body: string;
  /** The body, parsed on first use if it is JSON or a form. */
  payload: Json;
  now: Date;
}

/**
 * False refuses the request. `reply` answers a handshake, and stores nothing. `payload` replaces the one that was sent.
 * `event` says what happened, for a sender that has that in a header.
 */
type WebhookVerdict = false | { id: string; payload?: unknown; event?: string } | { reply: unknown };
export type WebhookVerify = (request: WebhookRequest) => WebhookVerdict | Promise<WebhookVerdict>;

type Picker = ((payload: Json) => unknown) | undefined;

interface DeployedWebhook {
  verify: WebhookVerify;
  subjectFrom: Picker;
  threadFrom: Picker;
  priorityFrom: Picker;
  signal: { name: string; taskFrom: NonNullable<Picker> } | undefined;
}

/** What one poll of a watched source found, by key. `item` is what the model is shown of an entry. */
export type SourceContents = Map<string, { digest: string; item: JsonObject }>;

export interface DeployedTrigger extends TriggerDefinition {
  /** The name of the tenant that it belongs to. */
  tenant: string | null;
  check: HeartbeatCheck | undefined;
  webhook: DeployedWebhook | undefined;
  poll: ((signal: AbortSignal) => Promise<SourceContents>) | undefined;
  /** Whether the source is a feed, whose entries may be gone by the next poll. */
  isFeed: boolean;
}

declare module "../tools/deployment.ts" {
  interface Deployment {
    triggers: ReadonlyMap<string, DeployedTrigger>;
  }
}
