import type { ModelSettings } from "../../domain/agent/definition.ts";
import { holdForCap, recordAbandoned, withdrawShare } from "../../domain/task/budget/commands.ts";
import type { Unbooked } from "../../domain/task/budget/unbooked.ts";
import { pausedBecause } from "../../domain/task/lifecycle/commands.ts";
import { chosenModel } from "../../domain/task/model/commands.ts";
import type { ReplyUsage } from "../../domain/task/model/events.ts";
import type { Command, Task } from "../../domain/task/task.ts";
import type { Patience } from "../async/outages.ts";
import { spentAncestor } from "../spend/ancestors.ts";
import { choreName } from "./chores.ts";
import type { WorkerParts } from "./parts.ts";
import type { Turn } from "./turn.ts";

/** What a model call needs before it starts, and how it is paid for. */

/** A task keeps the price that it began with. One that began with none takes the config's. */
export function pricedModel({ task, history }: Turn, { deployment }: WorkerParts): ModelSettings {
  const model = chosenModel(history.agent, task);
  return { ...model, price: model.price ?? deployment().modelSettings.get(model.name)?.[0]?.price ?? null };
}

/** What is logged in the place of the request, if the task may not spend now. */
export async function spendingHold(
  task: Task,
  model: ModelSettings,
  { spend, tasks }: WorkerParts,
): Promise<Command | undefined> {
  const isLimited = task.budget.limits.usd !== null && task.budget.costedModel !== model.name;
  if (!model.price && (isLimited || spend.limitsDollars(task.agent))) {
    const message = `Model "${model.name}" has no price, so a limit in usd could never be reached. Give it a price, then resume the task.`;
    return () => [pausedBecause("model", message)];
  }
  const cap = await spend.reached(task.agent);
  if (cap) return holdForCap(cap);
  const ancestor = await spentAncestor(task, tasks);
  return ancestor && withdrawShare(ancestor.id, ancestor.measure);
}

/**
 * Says whether the task must wait for a slot of the model, and arranges for that. The slot is won before the request
 * is decided on, so limits are checked as they stand when it is sent, and a request in the log is one that may be billed.
 */
export function awaitsSlot(turn: Turn, model: string, { deployment, slots }: WorkerParts): boolean {
  const { task, holder } = turn;
  const limit = deployment().models.get(model)?.concurrency ?? null;
  if (limit === null || holder.slot?.model === model) return false;
  turn.launches.push({
    kind: "chore",
    revision: task.revision,
    chore: choreName({ kind: "callModel" }),
    async perform(abort, report) {
      const leaving = new AbortController();
      holder.leaveLine = () => leaving.abort();
      const signal = AbortSignal.any([abort, leaving.signal]);
      const keep = () =>
        new Promise<void>((release) => {
          if (abort.aborted) return release();
          holder.slot = { model, release };
          report(() => []);
        });
      await slots.hold(model, limit, signal, keep, task.priority === "URGENT").catch((error) => {
        if (!signal.aborted) throw error;
        if (!abort.aborted) report(() => []);
      });
    },
  });
  return true;
}

export function chargeRequest(
  { id, agent }: Task,
  request: number,
  usage: ReplyUsage,
  { spend }: WorkerParts,
  patience: Patience,
): Promise<ReplyUsage> {
  return spend.charge(agent, `${id} ${request}`, usage, patience);
}

/** For a request whose worker never said what it cost. */
export async function planBooking(turn: Turn, { request, estimate }: Unbooked, parts: WorkerParts): Promise<void> {
  turn.apply(recordAbandoned(request, await chargeRequest(turn.task, request, estimate, parts, 0)));
}
