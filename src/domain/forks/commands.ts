import type { AgentDefinition } from "../agent/definition.ts";
import { startAgentTask } from "../agent/start.ts";
import type { Variation } from "../agent/variation.ts";
import { badInput, PerdureError } from "../core/errors.ts";
import { type Json, type JsonObject, sameJson, toJson } from "../core/json.ts";
import type { RegisteredAgent } from "../delegation/commands.ts";
import { ownershipOf } from "../log/owner.ts";
import type { KnownOutcome } from "../task/call-attempts.ts";
import { resultContent } from "../task/call-attempts.ts";
import { callRef, requireCall } from "../task/call-ids.ts";
import type { Edit } from "../task/call-payloads.ts";
import { type Call, isOpen, sentAttempts } from "../task/calls.ts";
import type { ContentOf, EventOf, NewTaskEvent } from "../task/events.ts";
import { kindOf } from "../task/fork.ts";
import { cancelTask } from "../task/lifecycle.ts";
import type { Command, Moment, Task } from "../task/task.ts";
import type { ForkTools } from "../task/tool-rules.ts";
import { answerTo } from "../task/waits.ts";

declare module "../task/feature.ts" {
  interface Feature {
    /** Whether the agent uses the feature. A fork can change that only at the start of a task. */
    isOn?(agent: AgentDefinition): boolean;
    /** Whether the feature has done something for the task, which is then no longer at its start. */
    hasBegun?(task: Task): boolean;
  }
}

interface ForkOptions {
  id: string;
  tools: ForkTools;
  /** The hash of the parent's event at the fork's revision, and the parent's last revision. */
  hash: string;
  recordedUpTo: number;
  /** The agent that the parent runs at that revision, and the version that replaces it in the fork, if any. */
  agent: AgentDefinition;
  replacement: RegisteredAgent | undefined;
  variation: Variation;
  goal: string | undefined;
  note: string | undefined;
  /** Set if it is known how each of the parent's calls ended, as it is after a rollback. */
  outcomesAreKnown: boolean;
  retry: true | undefined;
}

/** Builds the fork's first event. `parent` is the parent's state at the fork's revision. */
export function forkTask(parent: Task, options: ForkOptions, moment: Moment): NewTaskEvent {
  const { id, tools, hash, recordedUpTo, agent, replacement, goal, note, outcomesAreKnown, retry } = options;
  const { instructions, ...variation } = options.variation;
  const isUntouched =
    parent.model.steps === 0 &&
    parent.context.fresh &&
    parent.conversation.unseen.length === 1 &&
    !parent.features.some((feature) => feature.hasBegun?.(parent));
  if (replacement && Boolean(replacement.definition.workflow) !== Boolean(agent.workflow))
    throw badInput("A fork cannot turn a workflow into an agent, or an agent into a workflow.");
  if (replacement && !isUntouched && !sameJson(shapeOf(parent, agent), shapeOf(parent, replacement.definition))) {
    throw badInput(
      "That version has other stages, verification, workspace or memory than the task, so the fork must be from the start.",
    );
  }
  const { priority, conversation } = parent;
  const freshStart = {
    id,
    ...ownershipOf(parent),
    priority,
    conversation: conversation.started,
    goal: "-",
    context: null,
    idempotencyKey: null,
  };
  const mayHaveActed = (call: Call) =>
    sentAttempts(call) > 0 &&
    call.effect !== "read" &&
    agent.tools.find(({ name }) => name === call.tool)?.reach !== "workspace";
  const data = {
    task: id,
    parent: parent.id,
    revision: parent.revision,
    hash,
    recordedUpTo,
    tools,
    agent: replacement?.definition.name ?? parent.agent,
    agentVersion: replacement?.version ?? parent.agentVersion,
    afresh: replacement !== undefined,
    variation,
    doubted:
      tools === "LIVE" && !outcomesAreKnown
        ? parent.calls
            .filter((call) => isOpen(call) && (mayHaveActed(call) || call.status === "IN_DOUBT"))
            .map((call) => call.id)
        : [],
    start:
      replacement && isUntouched
        ? startAgentTask(
            parent.features,
            replacement.definition,
            { ...freshStart, agentVersion: replacement.version },
            moment,
          ).data
        : null,
    noted: note !== undefined,
    editsGoal: goal !== undefined,
    ...(retry && { retry }),
  };
  const content = toJson({ instructions, goal, message: note }) as ContentOf<"TaskForked">;
  return { type: "TaskForked", data, content };
}

/** The parts of an agent that a task's state was set up for, and that therefore cannot change in the middle. */
function shapeOf({ features }: Task, agent: AgentDefinition) {
  const { stages, verification } = agent;
  return [stages.map(({ name }) => name), verification !== null, ...features.map((feature) => feature.isOn?.(agent))];
}

type OutcomeSource = Pick<EventOf<"ToolCallReplayed">["data"], "how"> &
  Partial<Pick<EventOf<"ToolCallReplayed">["data"], "source" | "sourceRevision">> &
  RecordedArguments;

/** The arguments that the parent's call ran with, where the fork would not otherwise know them. */
export interface RecordedArguments {
  edit?: Pick<Edit, "by" | "arguments">;
  input?: Json;
  auditFields?: JsonObject;
}

/** Ends a call without running it. `snapshots` are what it did to the parent's workspace. */
export const supplyOutcome =
  (
    id: string,
    { how, source = null, sourceRevision = null, edit, input, auditFields }: OutcomeSource,
    outcome: KnownOutcome,
    snapshots: NewTaskEvent[] = [],
  ): Command =>
  (task) => {
    const succeeded = outcome.kind === "succeeded";
    const data = {
      ...callRef(requireCall(task, id)),
      how,
      source,
      sourceRevision,
      succeeded,
      files: snapshots.length > 0,
      ...(edit && { editedBy: edit.by }),
      ...(input !== undefined && { parsed: true as const }),
      ...(auditFields && { auditFields }),
    };
    const given = { ...(edit && { arguments: edit.arguments ?? null }), ...(input !== undefined && { input }) };
    const content = succeeded ? { ...resultContent(outcome), ...given } : { message: outcome.message, ...given };
    return [...snapshots, { type: "ToolCallReplayed", data, content }];
  };

/** A fork starts with no waits, so this closes the parent's open questions that already have an answer. */
export const closeAnsweredQuestions =
  ({ waits }: Task): Command =>
  (task) => {
    const taken = new Set<number>();
    return waits.open.flatMap((wait): NewTaskEvent[] => {
      const source = wait.reason === "INPUT" ? answerTo({ ...task, waits }, wait) : undefined;
      if (source === undefined || taken.has(source)) return [];
      taken.add(source);
      return [{ type: "WaitAnswered", data: { ...callRef(requireCall(task, wait.call)), source }, content: null }];
    });
  };

export const diverge =
  (call: Call, what: string): Command =>
  ({ calls }) => {
    const content = { message: `The fork diverged at step ${call.step}: ${what}` };
    const stopped = calls.filter(isOpen).map(
      (open): NewTaskEvent => ({
        type: "ToolCallRejected",
        data: { ...callRef(open), cause: "divergence" },
        content,
      }),
    );
    return [...stopped, { type: "TaskFailed", data: { cause: "divergence" }, content }];
  };

/** Ends the replay of the parent's recording. If the parent ended there, the fork's conversation is closed too. */
export const endRecording =
  (parentEnded: boolean): Command =>
  ({ conversation }) => {
    const ended: NewTaskEvent = { type: "RecordingEnded", data: {}, content: null };
    if (!parentEnded || !conversation.open) return [ended];
    return [ended, { type: "ConversationClosed", data: { cause: "request" }, content: null }];
  };

export const rollbackTask =
  (revision: number, fork: string): Command =>
  (task, moment) => {
    if (task.undo.rollback?.revision === revision) return [];
    if (task.undo.active || task.undo.rollback?.forked === false)
      throw new PerdureError("CONFLICT", `Task ${task.id} is being undone already.`);
    if (task.undo.rollback)
      throw new PerdureError(
        "CONFLICT",
        `Task ${task.id} has been rolled back already, and goes on as ${task.undo.rollback.fork}.`,
      );
    if (task.retry)
      throw new PerdureError("CONFLICT", `Task ${task.id} has been retried, and goes on as ${task.retry.fork}.`);
    const { id: parent, revision: shared = 0 } = task.fork?.parent ?? {};
    if (revision < shared)
      throw badInput(`What came up to revision ${shared} was done by ${parent}, so this fork cannot undo it.`);
    if (task.undo.round > 0 && revision * 1000 >= task.undo.floor)
      throw new PerdureError("CONFLICT", `Task ${task.id} has been undone past revision ${revision}.`);
    if (kindOf(task) !== "REAL")
      throw badInput("Only a task that really ran can be rolled back. Fork this one instead.");
    const cancelled = task.lifecycle.ending ? [] : cancelTask(`Rolled back to revision ${revision}.`)(task, moment);
    return [...cancelled, { type: "CompensationRequested", data: { rollback: { revision, fork } }, content: null }];
  };

export const recordRollbackFork =
  (): Command =>
  ({ undo: { rollback } }) =>
    rollback?.forked === false ? [{ type: "RollbackForked", data: { fork: rollback.fork }, content: null }] : [];
