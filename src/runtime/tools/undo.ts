import { TOOK_EFFECT } from "../../domain/task/call-doubt.ts";
import { publicCallId } from "../../domain/task/call-ids.ts";
import { endingOf } from "../../domain/task/call-payloads.ts";
import { finishUndoing, isUndone, orderOf, requestUndo, type SideEffect } from "../../domain/task/undo.ts";
import type { History } from "../task/history.ts";
import type { TaskReader } from "../task/reader.ts";
import type { UnitOfWork } from "../worker/unit-of-work.ts";
import { ToolError } from "./contract.ts";
import type { DeployedTool, Deployment } from "./deployment.ts";
import type { Attempt } from "./executor.ts";

/** Caches what is left to undo in each run, so that the stream is searched once per round and not once per call. */
const remaining = new WeakMap<History, { round: number; sideEffects: SideEffect[] }>();

interface UndoDeps {
  reader: TaskReader;
  deployment: () => Deployment;
}

export async function planUndo(unit: UnitOfWork, { reader, deployment }: UndoDeps): Promise<void> {
  const { task, history } = unit;
  const { round, reached } = task.undo;
  const known = remaining.get(history);
  const sideEffects = known?.round === round ? known.sideEffects : await reader.sideEffects(task);
  remaining.set(history, { round, sideEffects });
  const canBeUndone = ({ call: { status, tool }, delegated }: SideEffect) =>
    delegated || (status === "SUCCEEDED" && tool !== null && deployment().tools.get(tool)?.compensate !== undefined);
  const sideEffect = sideEffects.find((each) => orderOf(each.call) < reached && !isUndone(each) && canBeUndone(each));
  if (!sideEffect) return void unit.apply(finishUndoing());
  const args = (await reader.rawArgumentsOf(task.id, sideEffect.call)) ?? null;
  unit.apply(requestUndo(sideEffect.call, args, await reader.argumentsOf(task.id, sideEffect.call)));
}

/** Changes an attempt so that it calls the tool's `compensate` instead of `run`. */
export async function asUndo(
  attempt: Attempt,
  unit: UnitOfWork,
  undoes: string,
  { reader }: UndoDeps,
): Promise<Attempt> {
  const { tool, verdict } = attempt;
  const { task, history, eventAt } = unit;
  const original = (remaining.get(history)?.sideEffects ?? (await reader.sideEffects(task))).find(
    ({ call }) => call.id === undoes,
  )?.call;
  const ending = original && (endingOf(original, eventAt) ?? (await reader.endingOf(task.id, original)));
  const undone = {
    result: ending?.ok && ending.value !== TOOK_EFFECT ? ending.value : null,
    originalKey: publicCallId(task.id, { id: undoes }),
  };
  const undoing: DeployedTool = {
    ...tool,
    run(input, context, scope) {
      if (!tool.compensate) throw new ToolError("The tool no longer has a compensate function.");
      return tool.compensate(input, { ...context, ...undone }, scope);
    },
  };
  return { ...attempt, tool: undoing, verdict: { ...verdict, reconcilable: false } };
}
