import { type ConnectionOptions, httpTransports } from "./client/http.ts";
import { type Client, clientOver } from "./client/methods.ts";
import { RETRY_FOR_MS } from "./client/retry.ts";

export type { Client } from "./client/methods.ts";
export { RequestError } from "./client/transport.ts";
export type {
  Attachment,
  Message,
  Outcome,
  PendingApproval,
  Question,
  Task,
  TaskEvent,
  TaskId,
  ToolCall,
  Update,
} from "./client/types.ts";

export interface ClientOptions extends ConnectionOptions {
  /** How long a request is tried again while the server is unavailable. Default: 30 s. */
  retryForMs?: number | undefined;
}

/** A client of a Perdure server, for browsers and Node.js. With `typeof config`, agents' names, inputs and results are typed. */
export function createClient<Config = unknown>(options: ClientOptions): Client<Config> {
  return clientOver(httpTransports(options), options.retryForMs ?? RETRY_FOR_MS);
}
