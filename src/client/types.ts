export type Json = string | number | boolean | null | Json[] | { [key: string]: Json };

export type TaskStatus = "QUEUED" | "RUNNING" | "WAITING" | "PAUSED" | "COMPLETED" | "FAILED" | "CANCELLED";

export type ToolCallStatus =
  "PENDING" | "AWAITING_APPROVAL" | "RUNNING" | "SUCCEEDED" | "FAILED" | "DENIED" | "IN_DOUBT" | "CANCELLED";

/** A string that also tells the compiler the type of its task's result. */
export type TaskId<Result = Json> = string & { readonly resultType?: Result };

/** The fields are those of the GraphQL types of the same names. An optional one is left out for an end user. */
export interface Task<Result = Json> {
  id: TaskId<Result>;
  agent: string;
  goal: string | null;
  subject: string | null;
  conversation: boolean;
  status: TaskStatus;
  waitingFor: string[];
  revision: number;
  reply: string | null;
  result: Result | null;
  question: string | null;
  questionRevision: number | null;
  openQuestions: Question[];
  stalled: boolean;
  pendingApprovals: PendingApproval[];
  erased: boolean;
  createdAt: string;
  updatedAt: string;
  error?: string | null;
  stateBar?: string | null;
}

export interface ToolCall {
  id: string;
  taskId: string;
  tool: string;
  arguments: Json;
  status: ToolCallStatus;
  version: number;
  caution: string | null;
  expiresAt: string | null;
  result?: Json;
  error?: string | null;
}

export interface PendingApproval extends ToolCall {
  /** What the caller can decide, such as `APPROVE` and `DENY`. */
  actions: string[];
}

export interface Question {
  taskId: string;
  revision: number;
  text: string | null;
}

export interface Attachment {
  id: string;
  name: string;
  type: string;
  bytes: number;
  problem?: string | null | undefined;
}

export interface Message {
  revision: number;
  role: "USER" | "AGENT";
  /** It is null once erased. */
  text: string | null;
  at: string;
  attachments: Attachment[];
}

export interface TaskEvent {
  revision: number;
  type: string;
  at: string;
  actor: string;
  onBehalfOf: string | null;
  data: { [key: string]: Json };
  content: { [key: string]: Json } | null;
}

/**
 * What `follow` gives. The pieces of `text` since the last message of the agent, or since `withdrawn`, add up to the
 * agent's next message. `revision` is how far the task has been told.
 */
export type Update<Result = Json> = { revision: number } & (
  | { type: "text"; text: string }
  | { type: "withdrawn" }
  | { type: "message"; message: Message }
  | { type: "rejected"; messageRevision: number }
  | { type: "call"; call: ToolCall }
  | { type: "task"; task: Task<Result> }
);

export type TaskRef<Result = Json> = TaskId<Result> | { id: TaskId<Result> };

/** A call that is given whole binds the decision to its `version`. */
export type CallRef = string | { id: string; version?: number };

export type AttachmentRef = string | { id: string };

export interface StartOptions {
  goal?: string | undefined;
  attachments?: readonly AttachmentRef[] | undefined;
  subject?: string | undefined;
  tenant?: string | undefined;
  context?: unknown;
  conversation?: boolean | undefined;
  thread?: string | undefined;
  priority?: "URGENT" | "HIGH" | "NORMAL" | "LOW" | undefined;
  idempotencyKey?: string | undefined;
}

export interface SendOptions {
  attachments?: readonly AttachmentRef[] | undefined;
  /** Answers only the question at that revision. */
  questionRevision?: number | null | undefined;
  idempotencyKey?: string | undefined;
}

export interface DecisionOptions {
  expectedVersion?: number | undefined;
  comment?: string | undefined;
}

export interface UploadOptions {
  /** A `File` has its own name and type. */
  name?: string | undefined;
  type?: string | undefined;
  subject?: string | undefined;
  tenant?: string | undefined;
}

export interface WaitOptions {
  signal?: AbortSignal | undefined;
  /** Called when the connection is lost, and when it is back. */
  onConnection?: ((connected: boolean) => void) | undefined;
}

export interface FollowOptions extends WaitOptions {
  /** Leaves out the messages and calls up to that revision. */
  afterRevision?: number | undefined;
  /** Goes on after the task has ended, to hear of its undos and its erasure. */
  pastEnd?: boolean | undefined;
}

export interface TaskFilter<Agent extends string = string> {
  agent?: Agent;
  status?: TaskStatus[];
  subject?: string;
  tenant?: string;
  waitingFor?: string;
  /** Any other field of the GraphQL type `TaskFilter`. */
  [condition: string]: unknown;
}

export type Outcome<Result = Json> = Pick<Task<Result>, "reply" | "error"> &
  ({ status: "COMPLETED"; result: Result } | { status: "FAILED" | "CANCELLED"; result: Result | null });
