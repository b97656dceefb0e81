import { type OriginCheck, Restores } from "../../runtime/restores/restores.ts";
import type { RunFeature } from "../../runtime/worker/feature.ts";
import type { AppFeature } from "../core/feature.ts";

declare module "../core/feature.ts" {
  interface Wiring {
    /** For a feature that starts tasks. */
    originCheck?: OriginCheck;
  }
}

export const restoresApp: AppFeature = {
  wire: ({ log, tasks, wirings }) => ({
    worker() {
      const restores = new Restores(
        log,
        tasks,
        wirings.flatMap(({ originCheck }) => originCheck ?? []),
      );
      const feature: RunFeature = { caution: async ({ task }) => ({ restore: await restores.affecting(task) }) };
      return { joinRun: () => feature };
    },
  }),
};
