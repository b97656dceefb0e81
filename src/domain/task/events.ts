import { z } from "zod";
import { json } from "../core/json.ts";
import { type EventIn, eventType, explanation, extensible, type NewEvent, noContent } from "../log/event-type.ts";
import { ownedSchema } from "../log/owner.ts";
import { attachmentsField } from "./attachments.ts";
import { budgetSchema, limitsSchema } from "./budget-limits.ts";
import { callEvents, callRequestEvents } from "./call-events.ts";
import { originSchema } from "./origin.ts";
import { FORK_TOOLS } from "./tool-rules.ts";

/** The priorities, from the most urgent to the least. */
export const PRIORITIES = ["URGENT", "HIGH", "NORMAL", "LOW"] as const;
export type Priority = (typeof PRIORITIES)[number];

export const ENDINGS = ["COMPLETED", "FAILED", "CANCELLED"] as const;
export type Ending = (typeof ENDINGS)[number];

export const WAIT_REASONS = [
  "APPROVAL",
  "INPUT",
  "RESOLUTION",
  "BUDGET",
  "TIMER",
  "SIGNAL",
  "CHILDREN",
  "CREDENTIAL",
] as const;
export type WaitReason = (typeof WAIT_REASONS)[number];

const pauseCauseSchema = z.enum([
  "request",
  "model",
  "repetition",
  "crashes",
  "context",
  "workspace",
  "config",
  "replay",
]);
export const PAUSE_CAUSES = pauseCauseSchema.options;
export type PauseCause = z.infer<typeof pauseCauseSchema>;

export const failureCauseSchema = z.enum([
  "refusal",
  "length",
  "verification",
  "steps",
  "divergence",
  "noAnswer",
  "input",
  "code",
  "waits",
]);
export type FailureCause = z.infer<typeof failureCauseSchema>;

/** Why a task failed or paused itself, in the words that follow "because". */
export const TROUBLES: Record<Exclude<PauseCause, "request"> | FailureCause, string> = {
  model: "it got no usable reply from its model",
  repetition: "it kept repeating itself",
  crashes: "it kept crashing its workers",
  context: "its prompt does not fit the model's context",
  workspace: "its workspace needs attention",
  config: "the config lacks something that it needs",
  replay: "its code does not match its history",
  refusal: "the model refused",
  length: "the model's reply was cut off",
  verification: "its answer failed verification",
  steps: "a stage ran out of steps",
  divergence: "its parent has no result for a call that it made",
  noAnswer: "the model gave no answer",
  input: "its input is not valid",
  code: "its code threw an error",
  waits: "its code waited for too many things at once",
};

export const CAUSES = Object.keys(TROUBLES);

/** The fields that features add to `TaskStarted` and `TaskForked`. Each feature declares its own. */
// biome-ignore lint/suspicious/noEmptyInterface: features merge their fields into it
export interface StartData {}
// biome-ignore lint/suspicious/noEmptyInterface: features merge their fields into it
export interface StartContent {}
// biome-ignore lint/suspicious/noEmptyInterface: features merge their fields into it
export interface ForkData {}
// biome-ignore lint/suspicious/noEmptyInterface: features merge their fields into it
export interface ForkContent {}

const startData = extensible<StartData>()({
  task: z.string(),
  /** The name and version of what the task runs. */
  agent: z.string(),
  agentVersion: z.string(),
  ...ownedSchema.shape,
  priority: z.enum(PRIORITIES),
  budget: budgetSchema,
  origin: originSchema.nullable(),
  mode: z.enum(["live", "simulated", "imported", "observed"]),
  undoOnFailure: z.boolean(),
});

const lifecycleEvents = {
  TaskStarted: eventType(
    startData,
    extensible<StartContent>()({
      goal: z.string(),
      context: json,
      idempotencyKey: z.string().nullable(),
      input: json.optional(),
      ...attachmentsField,
    }),
    {
      says: ({ origin, mode, ...rest }, who) => {
        if ("lineage" in rest && rest.lineage) return "Its parent started the task.";
        if (origin) return `${origin.trigger ? `The trigger ${origin.trigger}` : "Perdure"} started the task.`;
        return `${who} ${{ live: "started the task", simulated: "started a dry run", imported: "imported the task", observed: "began a run of their own agent" }[mode]}.`;
      },
      quotedInState: true,
      modelCan: "search",
      checkpoint: () => ({ label: "Started" }),
      logLevel: "info",
    },
  ),
  /** The first event of a fork's own stream. Its `prevHash` is `hash`, that of the parent's event at `revision`. */
  TaskForked: eventType(
    extensible<ForkData>()({
      task: z.string(),
      parent: z.string(),
      revision: z.int(),
      hash: z.string(),
      /** The parent's last revision at the time, where its recording ends. */
      recordedUpTo: z.int(),
      tools: z.enum(FORK_TOOLS),
      agent: z.string(),
      agentVersion: z.string(),
      /** The calls that the parent had under way, and may have finished. */
      doubted: z.array(z.string()),
      /** Set if the fork starts before the first step with another agent version, whose settings it takes. */
      start: startData.nullable(),
      editsGoal: z.boolean(),
    }),
    extensible<ForkContent>()({ goal: z.string().optional() }),
    {
      says: ({ revision, tools, ...rest }, who) =>
        "retry" in rest && rest.retry
          ? `The failed task was retried from revision ${revision}.`
          : `${who} forked the task at revision ${revision}, with ${tools.toLowerCase()} tools.`,
      quotedInState: true,
      modelCan: "read",
    },
  ),
  TaskPaused: eventType(z.object({ cause: pauseCauseSchema }), explanation.nullable(), {
    says: ({ cause }, who) =>
      cause === "request" ? `${who} paused the task.` : `The task paused itself, because ${TROUBLES[cause]}.`,
    quotedInState: true,
    logLevel: "warn",
  }),
  TaskResumed: eventType(z.object({}), noContent, { says: (_, who) => `${who} resumed the task.` }),
  TaskCompleted: eventType(z.object({}), noContent, {
    says: () => "The task completed.",
    changesOwner: true,
    endsStep: true,
    logLevel: "info",
  }),
  TaskFailed: eventType(z.object({ cause: failureCauseSchema }), explanation, {
    says: ({ cause }) => `The task failed, because ${TROUBLES[cause]}.`,
    quotedInState: true,
    changesOwner: true,
    endsStep: true,
    logLevel: "warn",
  }),
  TaskCancelled: eventType(z.object({}), explanation.nullable(), {
    says: (_, who) => `${who} cancelled the task.`,
    quotedInState: true,
    changesOwner: true,
    logLevel: "info",
  }),
  /** The owner's key is gone. Whoever holds the task's state must fold it again, which drops its text. */
  TaskErased: eventType(z.object({}), noContent, { says: () => "The task's text was erased.", broadcast: true }),
  TaskClaimed: eventType(z.object({ worker: z.string() }), noContent, {
    says: () => "A worker took the task.",
    changesOwner: true,
    housekeeping: true,
  }),
  TaskReleased: eventType(z.object({ waitingFor: z.array(z.enum(WAIT_REASONS)) }), noContent, {
    says: () => "The worker let go of the task.",
    changesOwner: true,
    endsStep: true,
    housekeeping: true,
  }),
  BudgetRaised: eventType(limitsSchema, noContent, { says: (_, who) => `${who} changed the budget.` }),
};

const waitEvents = {
  /** `signal` is derived from the signal's name, and the text is that name or the question. */
  WaitBegan: eventType(
    z.object({
      call: z.string(),
      reason: z.enum(["INPUT", "TIMER", "SIGNAL", "CHILDREN"]),
      until: z.number().nullable(),
      signal: z.string().nullable(),
      /** Further signals that end the wait too. */
      or: z.array(z.string()).optional(),
    }),
    z.object({ text: z.string() }).nullable(),
    {
      says: ({ reason }) =>
        `The task began to wait for ${{ INPUT: "an answer", TIMER: "a timer", SIGNAL: "a signal", CHILDREN: "a child" }[reason]}.`,
      minorIf: ({ reason }) => reason === "CHILDREN",
      quotedInState: true,
    },
  ),
  SignalReceived: eventType(
    z.object({ signal: z.string(), key: z.string().nullable() }),
    z.object({ name: z.string(), payload: json }),
    {
      says: (_, who) => `${who} sent a signal.`,
      modelCan: "search",
    },
  ),
  MessageReceived: eventType(
    z.object({
      /** A digest of the sender and the idempotency key. */
      key: z.string().nullable(),
      /** Set if the message came by webhook. */
      delivered: z.literal(true).optional(),
      /** The revision of the question that it answers, if its sender named one. */
      question: z.int().optional(),
    }),
    z.object({ text: z.string(), ...attachmentsField }),
    {
      says: ({ delivered, question }, who) =>
        `${delivered ? "A webhook" : who} ${question === undefined ? "sent a message" : "answered the question"}.`,
      modelCan: "search",
    },
  ),
};

const undoEvents = {
  /** A rollback undoes only what came after its revision, and then creates that fork. */
  CompensationRequested: eventType(
    z.object({ rollback: z.object({ revision: z.int(), fork: z.string() }).optional() }),
    noContent,
    {
      says: ({ rollback }, who) =>
        `${who} asked for the task to be ${rollback ? `rolled back to revision ${rollback.revision}` : "undone"}.`,
    },
  ),
  /** Every call that could be undone has been tried. `gaveUp` means that undoing kept crashing its workers. */
  CompensationFinished: eventType(z.object({ gaveUp: z.boolean() }), noContent, {
    says: ({ gaveUp }) =>
      gaveUp
        ? "Undoing was given up, because it kept crashing its workers."
        : "Every call that can be undone has been tried.",
  }),
};

/** The events that any task can have, whatever its features. */
export const coreTaskEvents = { ...lifecycleEvents, ...callRequestEvents, ...callEvents, ...waitEvents, ...undoEvents };
type CoreTaskEvents = typeof coreTaskEvents;

/** Every type of event in a task's stream. Each feature declares its own here. */
export interface TaskEventTypes extends CoreTaskEvents {}
export type TaskCatalog = { [Type in keyof TaskEventTypes]: TaskEventTypes[Type] };

export type NewTaskEvent = NewEvent<TaskCatalog>;
export type TaskEvent = EventIn<TaskCatalog>;
export type EventOf<Type extends TaskEvent["type"]> = Extract<TaskEvent, { type: Type }>;
export type ContentOf<Type extends TaskEvent["type"]> = Extract<NewTaskEvent, { type: Type }>["content"];

export const ofType =
  <Type extends TaskEvent["type"]>(...types: Type[]) =>
  (event: TaskEvent): event is EventOf<Type> =>
    types.some((type) => type === event.type);
