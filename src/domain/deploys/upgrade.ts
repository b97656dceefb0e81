import { mayBeListed } from "../agent/account-tools.ts";
import type { AgentDefinition, StageDefinition } from "../agent/definition.ts";
import { stageOf, toolsOf } from "../agent/stages.ts";
import { badInput, messageOf, PerdureError } from "../core/errors.ts";
import { type JsonObject, sameJson } from "../core/json.ts";
import { singleLine } from "../core/text.ts";
import type { RegisteredAgent } from "../delegation/commands.ts";
import { MEASURES } from "../task/budget-limits.ts";
import { callRef } from "../task/call-ids.ts";
import { isOpen, sentAttempts } from "../task/calls.ts";
import type { NewTaskEvent, PauseCause } from "../task/events.ts";
import { isDryRun } from "../task/fork.ts";
import { requireOpen } from "../task/lifecycle.ts";
import { type Command, decide, type Task } from "../task/task.ts";
import { isNamedBy } from "../task/tool-rules.ts";

export interface Upgrade {
  /** The version that the task has, and the one that it is to get. */
  from: AgentDefinition;
  to: RegisteredAgent;
  /** The stage of the new version in which the task goes on, if that version lacks the task's own. */
  stage?: string | undefined;
  /** Runs the new version's migrations on state fields of the old one. */
  migrate(fields: JsonObject): JsonObject;
}

/** The causes of a pause that another version may well remove. */
const MENDED_PAUSES: readonly (string | null)[] = ["model", "context", "config"] satisfies PauseCause[];

/** Moves an open task to another version of its agent. What is in flight finishes, and the next step is the new version's. */
export const upgradeTask =
  ({ from, to: { definition: to, version }, stage: named, migrate }: Upgrade): Command =>
  (task, moment) => {
    requireUpgradable(task);
    if (version === task.agentVersion) return [];
    const misfit = misfitBetween(from, to);
    if (misfit) throw refusal(task, `${misfit}, which cannot change in the middle of a task`);
    // An open workspace keeps its network, which the new version's rules for the shell do not allow for.
    if (task.claim.worker !== null && from.workspace?.network && !to.workspace?.network)
      throw refusal(task, "its workspace is open with a network, which the deployed version lacks. Pause it first");
    const stage = stageIn(to, task, named);
    const data = {
      from: task.agentVersion,
      agentVersion: version,
      budget: budgetAfter(task, from, to),
      maxRepeats: to.maxRepeats,
      idleMs: to.idleMs,
      maxDepth: to.maxDepth,
      undoOnFailure: to.undoOnFailure,
      answers: (stage ?? to).verification?.attempts ?? null,
      stage: stage ? { name: stage.name, restarts: stage.restarts, steps: stage.steps } : null,
      memory: to.memory,
    };
    const upgraded: NewTaskEvent = { type: "TaskUpgraded", data, content: migrated(task, migrate) };
    const isMended = task.lifecycle.paused && MENDED_PAUSES.includes(task.lifecycle.cause);
    return [
      upgraded,
      ...callsWithoutTool(decide(task, () => [upgraded], moment).task, to),
      ...(isMended ? [{ type: "TaskResumed", data: {}, content: null } as const] : []),
    ];
  };

/** Why a task of this kind has no version to be moved to, if that is so. */
export function whyNeverUpgraded(task: Task): string | undefined {
  if (task.imported || task.observed) return "it is the record of an agent that ran elsewhere";
  if (isDryRun(task)) return "it is a dry run. Fork it with the deployed agent instead";
  return task.workflow ? "it runs a workflow, which takes the deployed code by itself" : undefined;
}

export function requireUpgradable(task: Task): void {
  requireOpen(task, "upgrade");
  const reason = whyNeverUpgraded(task);
  if (reason) throw refusal(task, reason);
}

const refusal = ({ id }: Task, reason: string) => new PerdureError("CONFLICT", `Cannot upgrade task ${id}: ${reason}.`);

/** A task's state is set up for these at its start. */
function misfitBetween(from: AgentDefinition, to: AgentDefinition): string | undefined {
  if (to.workflow) return `${to.name} has become a workflow`;
  const parts: Record<string, (agent: AgentDefinition) => boolean> = {
    stages: ({ stages }) => stages.length > 0,
    "a workspace": ({ workspace }) => workspace !== null,
    memory: ({ memory }) => memory !== null,
  };
  const changed = Object.entries(parts).find(([, has]) => has(from) !== has(to));
  return changed && `the deployed version ${changed[1](to) ? "has gained" : "no longer has"} ${changed[0]}`;
}

/** The stages of which a person must name one, since that version lacks the task's own. */
export function stageChoices({ stages }: AgentDefinition, { stages: { current, due } }: Task): string[] {
  const names = stages.map(({ name }) => name);
  return current && !names.includes((due ?? current).stage) ? names : [];
}

function stageIn({ name, stages }: AgentDefinition, task: Task, named: string | undefined) {
  const { current, due } = task.stages;
  const find = (wanted: string | undefined): StageDefinition | undefined => stages.find((each) => each.name === wanted);
  const known = `The stages are: ${stages.map((each) => each.name).join(", ") || "none"}`;
  if (named !== undefined && !find(named))
    throw badInput(`The agent ${name} has no stage "${singleLine(named, 80)}". ${known}.`);
  if (!current) return stages[0];
  const own = (due ?? current).stage;
  const stage = find(own) ?? find(named);
  if (stage) return stage;
  throw refusal(task, `the deployed version lacks its stage "${own}". Name the stage in which it goes on. ${known}`);
}

/**
 * The task takes each limit that the new version has changed, unless a person has set it. A child keeps all of its
 * limits, since they are the share that its parent has set aside.
 */
function budgetAfter(task: Task, { budget: from }: AgentDefinition, { budget: to }: AgentDefinition) {
  const { limits: present, usage, isOwn, stepsPerTurn: presentPerTurn } = task.budget;
  const taken = MEASURES.filter(
    (measure) => !task.delegation.lineage && !(isOwn && present[measure] !== from.limits[measure]),
  );
  const limits = { ...present };
  for (const measure of taken) if (to.limits[measure] !== from.limits[measure]) limits[measure] = to.limits[measure];
  const stepsPerTurn = taken.includes("steps") && task.conversation.started ? to.stepsPerTurn : presentPerTurn;
  if (stepsPerTurn && presentPerTurn === null) limits.steps = usage.steps + stepsPerTurn;
  return { limits, caps: to.caps, ...(stepsPerTurn && { stepsPerTurn }) };
}

function migrated(task: Task, migrate: Upgrade["migrate"]): { fields: JsonObject } | null {
  try {
    const fields = migrate(structuredClone(task.fields));
    return sameJson(fields, task.fields) ? null : { fields };
  } catch (error) {
    throw refusal(task, `a migration of its state fields failed: ${singleLine(messageOf(error), 400)}`);
  }
}

/** Nobody should be asked to approve a call that can no longer run. One that has begun is seen through. */
function callsWithoutTool(task: Task, to: AgentDefinition): NewTaskEvent[] {
  const offered = toolsOf(to, task).map(({ name }) => name);
  const ofStage = stageOf(to, task)?.tools ?? ["*"];
  const isOffered = (tool: string) => offered.includes(tool) || (mayBeListed(to, tool) && isNamedBy(ofStage, tool));
  return task.calls
    .filter((call) => isOpen(call) && sentAttempts(call) === 0 && call.tool !== null && !isOffered(call.tool))
    .map((call) => ({
      type: "ToolCallRejected",
      data: { ...callRef(call), cause: "tool" },
      content: { message: `The call was not run, because the agent no longer has the tool ${call.tool}.` },
    }));
}
