import { FIRST_TURN } from "../agent/context.ts";
import type { AgentDefinition } from "../agent/definition.ts";
import type { ForkTools, Variation } from "../agent/variation.ts";
import { personOf } from "../core/actor.ts";
import { brief } from "../core/text.ts";
import type { Instant } from "../core/time.ts";
import { isHelper } from "../memory/helpers.ts";
import type { EventOf } from "./all-events.ts";
import { evolveCalls } from "./calls.ts";
import { UNCLAIMED } from "./claim.ts";
import type { Task } from "./task.ts";
import { initialState } from "./task.ts";

export interface Fork {
  /** Null for a task that is simulated from its start. */
  parent: { id: string; revision: number; recordedUpTo: number; at: Instant } | null;
  tools: ForkTools;
  /** The steps that it began with. */
  steps: number;
  recordingEnded: boolean;
}

export const TASK_KINDS = ["REAL", "REHEARSAL", "IMPORTED", "MEMORY"] as const;
export type TaskKind = (typeof TASK_KINDS)[number];

/** Nothing that it does may reach the world. */
export const isDryRun = ({ fork }: Pick<Task, "fork">): boolean => fork !== null && fork.tools !== "LIVE";

export function kindOf(task: Task): TaskKind {
  if (task.imported) return "IMPORTED";
  return isDryRun(task) ? "REHEARSAL" : isHelper(task.agent) ? "MEMORY" : "REAL";
}

export function initialFork({ data }: EventOf<"TaskStarted">): Fork | null {
  return data.mode === "simulated" ? { parent: null, tools: "SIMULATED", steps: 0, recordingEnded: true } : null;
}

/** The parent's state, less all that tied it to the world: its worker, family, trigger, approvals and waits. */
export function forked(parent: Task, event: EventOf<"TaskForked">): Task {
  const { data, content, revision, at } = event;
  const task = data.start
    ? {
        ...initialState({ ...event, type: "TaskStarted", data: data.start, content: null, revision: 0 }),
        goalBrief: parent.goalBrief,
      }
    : parent;
  const isLive = data.tools === "LIVE";
  const { conversation, context, memory, workspace } = task;
  const notes = data.noted ? [revision] : [];
  return {
    ...task,
    id: data.task,
    agent: data.agent,
    agentVersion: data.agentVersion,
    startedBy: personOf(event.actor),
    goalBrief: data.editsGoal ? content && brief(content.goal ?? "", 200) : task.goalBrief,
    goalRevision: data.editsGoal ? revision : parent.goalRevision,
    revision,
    createdAt: at,
    updatedAt: at,
    imported: false,
    fork: {
      parent: { id: data.parent, revision: data.revision, recordedUpTo: data.recordedUpTo, at: parent.updatedAt },
      tools: data.tools,
      steps: task.model.steps,
      recordingEnded: isLive,
    },
    life: { ...task.life, paused: false, error: null, cause: null },
    claim: UNCLAIMED,
    calls: evolveCalls(task.calls, event),
    model: { ...task.model, inFlight: null, retryAt: null, choice: 0, failures: 0, attempts: 0, nonAnswers: 0 },
    budget: { ...task.budget, cap: null, unbooked: null, countedTo: at },
    conversation: {
      ...conversation,
      keys: {},
      lastActiveAt: at,
      lastInput: data.editsGoal ? { revision, at } : conversation.lastInput,
      unseen: [...conversation.unseen, ...notes],
      notes: [...conversation.notes, ...notes],
    },
    context: context.fresh
      ? context
      : {
          ...context,
          summarized: context.summarized ?? FIRST_TURN,
          ceilingBytes: null,
          trial: null,
          refusedFormat: [],
          answeredTokens: 0,
        },
    waits: { ...task.waits, open: [], keys: {} },
    delegation: { ...task.delegation, lineage: null, children: [] },
    workspace: workspace && { ...workspace, open: false },
    undo: { ...task.undo, onFailure: isLive && task.undo.onFailure },
    origin: null,
    verification: { ...task.verification, reviews: 0 },
    memory: memory && { ...memory, stale: true, unread: [], ...(!isLive && { extracts: false, left: true }) },
  };
}

/** Frozen, like the splice: logged requests point into what it gives. */
export function varied(
  agent: AgentDefinition,
  { instructions, models, toolNames, toolTexts }: Variation,
): AgentDefinition {
  const [from, to] = agent.instructionsAt;
  const instructed = (system: string) =>
    instructions === undefined
      ? system
      : system.slice(0, from) +
        instructions.toWellFormed() +
        (from === to && system.length > to ? "\n\n" : "") +
        system.slice(to);
  return {
    ...agent,
    system: instructed(agent.system),
    instructionsAt: instructions === undefined ? [from, to] : [from, from + instructions.length],
    stages: agent.stages.map((stage) => ({ ...stage, system: instructed(stage.system) })),
    models: models ?? agent.models,
    tools: agent.tools
      .filter(({ name }) => toolNames?.includes(name) ?? true)
      .map((tool) => ({ ...tool, ...toolTexts?.find(({ name }) => name === tool.name) })),
  };
}
