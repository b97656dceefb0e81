import type { Unbooked } from "../../domain/agent/billing.ts";
import type { ModelSettings } from "../../domain/agent/definition.ts";
import { chosenModel } from "../../domain/agent/model-requests.ts";
import type { ReplyUsage } from "../../domain/agent/usage.ts";
import { holdForCap, recordAbandoned, withdrawShare } from "../../domain/task/budget.ts";
import { pausedBecause } from "../../domain/task/lifecycle.ts";
import type { Command, Task } from "../../domain/task/task.ts";
import type { Deadline } from "../core/retry.ts";
import { spentAncestor } from "../spend/ancestors.ts";
import { choreName } from "../worker/jobs.ts";
import type { WorkerDeps } from "../worker/queue.ts";
import type { UnitOfWork } from "../worker/unit-of-work.ts";

/** What a model call needs before it starts, and how it is paid for. */

/** A task keeps the price that it began with. One that began with none takes the config's. */
export function pricedModel({ task, history }: UnitOfWork, { deployment }: WorkerDeps): ModelSettings {
  const model = chosenModel(history.agent, task);
  return { ...model, price: model.price ?? deployment().modelSettings.get(model.name)?.[0]?.price ?? null };
}

/** What is logged in the place of the request, if the task may not spend now. */
export async function spendingHold(
  task: Task,
  model: ModelSettings,
  { spend, tasks }: WorkerDeps,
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
export function awaitsSlot(unit: UnitOfWork, model: string, { deployment, slots }: WorkerDeps): boolean {
  const { task, holder } = unit;
  const limit = deployment().models.get(model)?.concurrency ?? null;
  if (limit === null || holder.slot?.model === model) return false;
  unit.launches.push({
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
  { spend }: WorkerDeps,
  deadline: Deadline,
): Promise<ReplyUsage> {
  return spend.charge(agent, `${id} ${request}`, usage, deadline);
}

/** For a request whose worker never said what it cost. */
export async function planBooking(unit: UnitOfWork, { request, estimate }: Unbooked, deps: WorkerDeps): Promise<void> {
  unit.apply(recordAbandoned(request, await chargeRequest(unit.task, request, estimate, deps, 0)));
}
