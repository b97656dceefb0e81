import { holdForCap, pauseForNoPrice } from "../../domain/agent/billing.ts";
import type { RunFeature, WorkerFeature } from "../worker/feature.ts";
import type { SpendGuard } from "./guard.ts";

/** Holds each model request to the spend caps, and counts what it cost. */
export function spendWorker(spend: SpendGuard): WorkerFeature {
  const feature: RunFeature = {
    async holdRequest({ agent }, model) {
      if (!model.price && spend.limitsDollars(agent)) return pauseForNoPrice(model);
      const cap = await spend.reached(agent);
      return cap && holdForCap(cap);
    },
    charge: ({ id, agent }, request, usage, deadline) => spend.charge(agent, `${id} ${request}`, usage, deadline),
  };
  return { joinRun: () => feature };
}
