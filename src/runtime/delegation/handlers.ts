import { reviewGoal } from "../../domain/agent/answers.ts";
import { outputIn } from "../../domain/agent/verification.ts";
import { workerActor } from "../../domain/core/actor.ts";
import { brief } from "../../domain/core/text.ts";
import {
  type ChildReport,
  recallChild,
  recordChildReport,
  recordErrand,
  recordParentInformed,
  startChild,
} from "../../domain/delegation/commands.ts";
import type { Child, NewChild } from "../../domain/delegation/state.ts";
import { requireCall } from "../../domain/task/call-ids.ts";
import type { Action } from "../../domain/task/policy.ts";
import { decide, initialState, type Task } from "../../domain/task/task.ts";
import { isUndone } from "../../domain/task/undo.ts";
import type { TaskReader } from "../task/reader.ts";
import { planChore } from "../worker/jobs.ts";
import type { RunParts } from "../worker/queue.ts";
import type { UnitOfWork } from "../worker/unit-of-work.ts";

const CALLS_NAMED_MAX = 20;

export function planChildErrand(unit: UnitOfWork, action: Extract<Action, { child: Child }>, deps: RunParts): void {
  const { child } = action;
  const { task } = unit;
  planChore(unit, action, deps.logger, async (_abort, report) => {
    if ("limits" in child && !child.created) await createChild(task, child, action.kind === "recallChild", deps);
    if (action.kind === "createChild") return report(recordErrand("ChildCreated", child.child));
    const actor = workerActor(deps.id);
    const recalled = await deps.dispatcher.execute(child.child, async () => ({ command: recallChild(child), actor }));
    // A child that had finished undoing before it was asked has nothing more to say.
    if ("round" in child && !recalled.undo.active) return report(recordChildReport(await reportOf(recalled, deps)));
    report(recordErrand("ChildRecalled", child.child));
  });
}

/** The child's id is fixed, so if a crash came after its creation, this finds it there. */
async function createChild(parent: Task, child: Child & NewChild, cancelled: boolean, deps: RunParts): Promise<void> {
  const { reader, versions, dispatcher, now } = deps;
  const first = await reader.eventAt(parent.id, 0);
  const { goal = "", context = null } = (first?.type === "TaskStarted" && first.content) || {};
  const given = { goal: (await goalOf(parent, child, goal, reader)) || "(erased)", context };
  const started = startChild(parent, child, await versions.get(child.agentVersion), given, now());
  const task = initialState(started);
  const rest = decide(task, cancelled ? recallChild(child) : () => [], { now: now(), actor: workerActor(deps.id) });
  const cause = (await reader.eventAt(parent.id, child.revision))?.id;
  await dispatcher.create({ task: rest.task, events: [{ ...started, cause }, ...rest.events] });
}

async function goalOf(parent: Task, child: NewChild, parentGoal: string, reader: TaskReader): Promise<string> {
  if (child.call === null) {
    const output = outputIn(await reader.eventAt(parent.id, parent.verification.checked?.output ?? 0));
    return reviewGoal(parentGoal, parent.stages.current?.stage, output?.value ?? null);
  }
  return String(Object(await reader.argumentsOf(parent.id, requireCall(parent, child.call))).goal ?? "");
}

export function planReportToParent(unit: UnitOfWork, action: Action, deps: RunParts): void {
  const { task } = unit;
  planChore(unit, action, deps.logger, async (_abort, report) => {
    const cause = (await deps.reader.eventAt(task.id, task.revision))?.id;
    const order = { command: recordChildReport(await reportOf(task, deps)), actor: workerActor(deps.id), cause };
    await deps.dispatcher.execute(task.delegation.lineage?.parent ?? "", async () => order);
    report(recordParentInformed(task.undo.round));
  });
}

async function reportOf(child: Task, { reader }: RunParts): Promise<ChildReport> {
  const hasCompleted = child.life.ending === "COMPLETED";
  const sideEffects = child.undo.round > 0 || !hasCompleted ? await reader.sideEffects(child) : [];
  const standing = sideEffects.filter((sideEffect) => !isUndone(sideEffect)).map(({ call }) => call);
  const irreversible = hasCompleted ? [] : standing.filter(({ effect }) => effect === "irreversible");
  const lines = await Promise.all(
    irreversible.slice(0, CALLS_NAMED_MAX).map(async (call) => {
      const input = brief(JSON.stringify((await reader.argumentsOf(child.id, call)) ?? null), 300);
      return `\n  ${call.tool} ${input} ${call.status === "SUCCEEDED" ? "succeeded" : "may have succeeded"}`;
    }),
  );
  const rest = irreversible.length - lines.length;
  const done = lines.join("") + (rest > 0 ? `\n  (${rest} more)` : "");
  return { child, answer: await reader.answer(child), notUndone: child.undo.round > 0 ? standing.length : 0, done };
}
