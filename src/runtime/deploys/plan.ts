import { messageOf } from "../../domain/core/errors.ts";
import { singleLine } from "../../domain/core/text.ts";
import { type AffectedTask, type Impact, type TasksPlan, worstOf } from "../../domain/deploys/impact.ts";
import { changesBetween, type Outline, type Touches, touchedBy } from "../../domain/deploys/outline.ts";
import { whyNeverUpgraded } from "../../domain/deploys/upgrade.ts";
import { CorruptLogError } from "../../domain/log/envelope.ts";
import { tenantOf } from "../../domain/log/tenant.ts";
import { needsOf } from "../../domain/task/needs.ts";
import { statusOf } from "../../domain/task/status.ts";
import { trialOf } from "../../domain/task/trial.ts";
import { agentOf } from "../agent/account-tools.ts";
import { CONFIG_ACTOR } from "../agent/versions.ts";
import type { Deployment } from "../tools/deployment.ts";
import { callImpacts } from "./call-impacts.ts";
import type { Candidate, PlanDeps } from "./candidate.ts";
import { outlineOf } from "./outline.ts";
import { deployedVersion, isOtherVersion, upgradeTo } from "./upgrades.ts";
import {
  failedMigration,
  missingCredentials,
  missingParts,
  newStages,
  otherModels,
  otherResults,
  otherTools,
  removedDelegates,
} from "./version-impacts.ts";
import { workflowImpacts } from "./workflow-impacts.ts";

/** A replay waits a second or more before it reports a mismatch, so many tasks are examined at once. */
const TASKS_AT_ONCE = 200;

interface PlanRequest {
  /** What the servers run now, if that is known. */
  running: Outline | null;
  next: Deployment;
  /** The tasks that may be open. */
  taskIds: readonly string[];
  onProgress?: ((examined: number) => void) | undefined;
}

/** What is kept of each open task, which is little, since there may be very many. */
interface Examined extends Omit<AffectedTask, "severity"> {
  /** The children that it waits for. */
  children: string[];
  isOutdated: boolean;
  wasReplayed: boolean;
}

/** Says how a deploy would affect each open task. It runs no tool, step, check or model, and stores nothing. */
export async function planDeploy(deps: PlanDeps, request: PlanRequest): Promise<TasksPlan> {
  const { running, next, taskIds, onProgress } = request;
  const changes = running && changesBetween(running, outlineOf(next));
  const touches = touchedBy(changes);
  const [waiting, found] = [taskIds.entries(), new Array<Examined | undefined>(taskIds.length)];
  let count = 0;
  const examineInTurn = async () => {
    for (const [index, id] of waiting) {
      found[index] = await examine(id, next, touches, deps).catch((error) => unreadable(id, error));
      onProgress?.(++count);
    }
  };
  await Promise.all(Array.from({ length: TASKS_AT_ONCE }, examineInTurn));
  const open = found.filter((each) => each !== undefined);
  holdUpParents(open);
  const tasks = open
    .filter(({ impacts }) => impacts.length > 0)
    .map(({ children, isOutdated, wasReplayed, impacts, ...task }) => ({
      ...task,
      severity: worstOf(impacts),
      impacts,
    }));
  return {
    changes,
    openTasks: open.length,
    replayedWorkflows: open.filter(({ wasReplayed }) => wasReplayed).length,
    outdatedTasks: open.filter(({ isOutdated }) => isOutdated).length,
    stuckTasks: tasks.filter(({ severity }) => severity === "STUCK").length,
    tasks,
  };
}

async function examine(id: string, next: Deployment, touches: Touches, deps: PlanDeps): Promise<Examined | undefined> {
  const { reader, log } = deps;
  const task = await reader.require(id);
  if (task.imported || needsOf(task) === "nothing" || (await log.isErased(task))) return undefined;
  const own = await agentOf(deps, task);
  const candidate: Candidate = { task, own, next, touches };
  // A task that has ended is open only while it is being undone.
  const goesOn = task.lifecycle.ending === null;
  const code = goesOn && task.workflow ? next.code.get(task.agent)?.workflow : undefined;
  const ahead = task.workflow ? [otherTools] : [newStages, otherResults, failedMigration, otherTools, otherModels];
  const impacts = [
    ...missingParts(candidate),
    ...(code ? await workflowImpacts(candidate, code, deps) : []),
    ...(goesOn ? [...ahead, removedDelegates].flatMap((impactsOf) => impactsOf(candidate)) : []),
    ...(goesOn ? await missingCredentials(candidate, deps) : []),
    ...(await callImpacts(candidate, deps)),
  ];
  const deployed = goesOn && !whyNeverUpgraded(task) ? deployedVersion(next, task, own) : undefined;
  const isOutdated = isOtherVersion(deployed, task);
  const moment = { now: log.clock.now(), actor: CONFIG_ACTOR };
  const upgrade = isOutdated && impacts.length > 0 ? trialOf(upgradeTo(next, own), task, moment) : undefined;
  return {
    id,
    agent: task.agent,
    status: statusOf(task),
    tenant: impacts.length > 0 || task.delegation.children.length > 0 ? await log.tenantName(tenantOf(task)) : null,
    canUpgrade: upgrade?.changes ?? false,
    upgradeRefusal: upgrade?.refusal ?? null,
    impacts,
    children: task.delegation.children.map(({ child }) => child),
    isOutdated,
    wasReplayed: code !== undefined,
  };
}

/** A damaged task cannot run under any config. Of any other that cannot be read, nothing can be promised. */
function unreadable(id: string, error: unknown): Examined {
  const severity = error instanceof CorruptLogError ? "STUCK_ALREADY" : "STUCK";
  const reason = `The task could not be examined. ${singleLine(messageOf(error), 300)}`;
  return {
    ...{ id, agent: null, status: null, tenant: null, canUpgrade: false, upgradeRefusal: null },
    ...{ children: [], isOutdated: false, wasReplayed: false },
    impacts: [{ severity, cause: "unreadable", reason }],
  };
}

const WAITS_FOR_CHILD: Impact = {
  severity: "STUCK",
  cause: "child",
  reason: "The task waits for a child that would be stuck.",
};

function holdUpParents(tasks: Examined[]): void {
  const parents = new Map(tasks.flatMap((parent) => parent.children.map((child) => [child, parent] as const)));
  for (const { id } of tasks.filter(({ impacts }) => worstOf(impacts) === "STUCK")) {
    let parent = parents.get(id);
    for (; parent && !parent.impacts.includes(WAITS_FOR_CHILD); parent = parents.get(parent.id))
      parent.impacts.push(WAITS_FOR_CHILD);
  }
}
