import type { ArchiveAudit } from "../../runtime/archive/audit.ts";
import type { AppFeature } from "../core/feature.ts";

declare module "../../api/core/services.ts" {
  interface WholeLog {
    archiveAudit: ArchiveAudit;
  }
}

export const archiveApp: AppFeature = {
  start: () => ({
    bind: () => ({}),
    wholeLog: {
      archiveAudit: { segments: async () => [], check: async () => undefined, disposalOf: async () => undefined },
    },
  }),
};
