import { asReviewer, reviewGoal } from "../../domain/agent/answers.ts";
import { outputIn, pauseForMismatch } from "../../domain/agent/verification.ts";
import { workerActor } from "../../domain/core/actor.ts";
import type { Json } from "../../domain/core/json.ts";
import { asObject } from "../../domain/core/json.ts";
import { asText, singleLine } from "../../domain/core/text.ts";
import {
  type ChildReport,
  recallChild,
  recordChildChange,
  recordChildReport,
  recordParentInformed,
  requestReview,
  startChild,
  withdrawShare,
} from "../../domain/delegation/commands.ts";
import type { Child, NewChild } from "../../domain/delegation/state.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { requireCall } from "../../domain/task/call-ids.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import type { ActionOf, ScheduledAction } from "../../domain/task/policy.ts";
import { decide, initialState, type Task } from "../../domain/task/task.ts";
import { isUndone } from "../../domain/task/undo.ts";
import type { AgentReader } from "../agent/reader.ts";
import type { AgentVersions } from "../agent/versions.ts";
import type { Clock } from "../core/clock.ts";
import type { Dispatcher } from "../task/dispatcher.ts";
import type { TaskRepository } from "../task/repository.ts";
import type { Deployment } from "../tools/deployment.ts";
import type { RunFeature, WorkerFeature } from "../worker/feature.ts";
import { planJob } from "../worker/jobs.ts";
import type { ReportOutcome, UnitOfWork } from "../worker/unit-of-work.ts";
import { spentAncestor } from "./ancestors.ts";

const CALLS_NAMED_MAX = 20;

interface DelegationDeps {
  id: string;
  tasks: TaskRepository;
  dispatcher: Dispatcher;
  reader: AgentReader;
  versions: AgentVersions;
  deployment: () => Deployment;
  clock: Clock;
}

export function delegationWorker(deps: DelegationDeps): WorkerFeature {
  const feature: RunFeature = {
    handlers: {
      createChild: (unit, action) => planChildJob(unit, action, deps),
      recallChild: (unit, action) => planChildJob(unit, action, deps),
      informParent: (unit, action) => planReportToParent(unit, action, deps),
      review: (unit) => planReview(unit, deps),
    },
    async holdRequest(task) {
      const ancestor = await spentAncestor(task, deps.tasks);
      return ancestor && withdrawShare(ancestor.id, ancestor.measure);
    },
    hasRelatives: ({ delegation }) => delegation.lineage !== null || delegation.count > 0,
  };
  return { joinRun: () => feature };
}

function planChildJob(
  unit: UnitOfWork,
  action: ActionOf<"createChild"> | ActionOf<"recallChild">,
  deps: DelegationDeps,
): void {
  const { child } = action;
  const { task } = unit;
  const job = async (_abort: AbortSignal, report: ReportOutcome) => {
    if ("limits" in child && !child.created) await createChild(task, child, action.kind === "recallChild", deps);
    if (action.kind === "createChild") return report(recordChildChange("ChildCreated", child.child));
    const actor = workerActor(deps.id);
    const recalled = await deps.dispatcher.execute(child.child, async () => ({ command: recallChild(child), actor }));
    // A child that had already finished undoing will not report again, so its report is made here.
    if ("round" in child && !recalled.undo.active) return report(recordChildReport(await reportOf(recalled, deps)));
    report(recordChildChange("ChildRecalled", child.child));
  };
  planJob(unit, action, job, { blocksTask: action.kind === "createChild" });
}

/** The child's id is derived, so repeating this after a crash creates no second child. */
async function createChild(
  parent: Task,
  child: Child & NewChild,
  cancelled: boolean,
  deps: DelegationDeps,
): Promise<void> {
  const { reader, versions, dispatcher, clock } = deps;
  const first = await reader.eventAt(parent.id, 0);
  const { context = null } = (first?.type === "TaskStarted" && first.content) || {};
  const { goal, input } = await workFor(parent, child, first, reader);
  const given = { goal: goal || (input === undefined ? "(erased)" : ""), input, context };
  const started = startChild(parent, child, await versions.get(child.agentVersion), given, clock.now());
  const task = initialState(parent.features, started);
  const rest = decide(task, cancelled ? recallChild(child) : () => [], {
    now: clock.now(),
    actor: workerActor(deps.id),
  });
  const cause = (await reader.eventAt(parent.id, child.revision))?.id;
  await dispatcher.create({ task: rest.task, events: [{ ...started, cause }, ...rest.events] });
}

async function workFor(
  parent: Task,
  child: NewChild,
  first: TaskEvent | undefined,
  reader: AgentReader,
): Promise<{ goal: string; input?: Json | undefined }> {
  if (child.call === null) {
    const output = outputIn(await reader.eventAt(parent.id, parent.verification.checked?.output ?? 0));
    const parentGoal = await reader.saidIn(parent, first);
    return { goal: reviewGoal(parentGoal, parent.stages.current?.stage, output?.value ?? null) };
  }
  const { goal = "", input } = asObject(await reader.argumentsOf(parent.id, requireCall(parent, child.call)));
  return { goal: asText(goal), input };
}

function planReportToParent(unit: UnitOfWork, action: ScheduledAction, deps: DelegationDeps): void {
  const { task } = unit;
  const { lineage } = task.delegation;
  if (!lineage) throw new Error(`Task ${task.id} has no parent.`);
  planJob(unit, action, async (_abort, report) => {
    const cause = (await deps.reader.eventAt(task.id, task.revision))?.id;
    const issued = { command: recordChildReport(await reportOf(task, deps)), actor: workerActor(deps.id), cause };
    const retirement = await deps.tasks.log.retirementOf(taskStream(lineage.parent));
    if (!retirement?.isDisposed || (await deps.reader.find(lineage.parent, 0)))
      await deps.dispatcher.execute(lineage.parent, async () => issued);
    report(recordParentInformed(task.undo.round));
  });
}

async function reportOf(child: Task, { reader }: DelegationDeps): Promise<ChildReport> {
  const hasCompleted = child.lifecycle.ending === "COMPLETED";
  const sideEffects = child.undo.round > 0 || !hasCompleted ? await reader.sideEffects(child) : [];
  const notUndone = sideEffects.filter((sideEffect) => !isUndone(sideEffect)).map(({ call }) => call);
  const irreversible = hasCompleted ? [] : notUndone.filter(({ effect }) => effect === "irreversible");
  const lines = await Promise.all(
    irreversible.slice(0, CALLS_NAMED_MAX).map(async (call) => {
      const input = singleLine(JSON.stringify((await reader.argumentsOf(child.id, call)) ?? null), 300);
      return `\n  ${call.tool} ${input} ${call.status === "SUCCEEDED" ? "succeeded" : "may have succeeded"}`;
    }),
  );
  const rest = irreversible.length - lines.length;
  const done = lines.join("") + (rest > 0 ? `\n  (${rest} more)` : "");
  return { child, answer: await reader.answer(child), notUndone: child.undo.round > 0 ? notUndone.length : 0, done };
}

async function planReview(unit: UnitOfWork, { deployment, versions }: DelegationDeps): Promise<void> {
  const name = unit.task.verification.checked?.reviewer;
  const agent = name && deployment().agents.get(name);
  if (!agent) return void unit.apply(pauseForMismatch(`Its reviewer, the agent ${name}, is gone.`));
  const definition = asReviewer(agent);
  unit.apply(requestReview({ definition, version: await versions.register(definition) }));
}
