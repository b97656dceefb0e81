import { holdForCap, pauseForNoPrice } from "../../domain/agent/billing.ts";
import { payerOfTask } from "../../domain/spend/caps.ts";
import type { RunFeature, WorkerFeature } from "../worker/feature.ts";
import type { SpendCaps } from "./guard.ts";

/** Holds each model request to the spend caps, and counts what it cost. */
export function spendWorker(spend: SpendCaps): WorkerFeature {
  const feature: RunFeature = {
    async holdRequest(task, model) {
      if (!model.price && (await spend.limitsDollars(payerOfTask(task)))) return pauseForNoPrice(model);
      const cap = await spend.reached(payerOfTask(task));
      return cap && holdForCap(cap);
    },
    charge: (task, request, usage, deadline) =>
      spend.charge(payerOfTask(task), `${task.id} ${request}`, usage, deadline),
  };
  return { joinRun: () => feature };
}
