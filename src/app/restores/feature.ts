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
