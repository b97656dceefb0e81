import { type OriginCheck, Restores } from "../../runtime/restores/restores.ts";
import type { RunFeature } from "../../runtime/worker/feature.ts";
import type { AppFeature } from "../core/feature.ts";

declare module "../core/feature.ts" {
  interface Wiring {
    /** A feature that starts tasks says here whether a restore may have made it start one twice. */
    originCheck?: OriginCheck;
  }
}

export const restoresApp: AppFeature = {
  start({ log, tasks, wirings }) {
    // A later feature's check is in the list by the time that this is first asked.
    const restores = new Restores(log, tasks, () => wirings.flatMap(({ originCheck }) => originCheck ?? []));
    const feature: RunFeature = { caution: async ({ task }) => ({ restore: await restores.affecting(task) }) };
    return { bind: () => ({ worker: () => ({ joinRun: () => feature }) }) };
  },
};
