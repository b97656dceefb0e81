import { ErasureResolver, TaskErasureFields } from "../../api/audit/erasure.ts";
import { exportRoute } from "../../api/audit/export/route.ts";
import { AuditSearch } from "../../api/audit/search.ts";
import { VerificationResolver } from "../../api/audit/verification.ts";
import { WhyResolver } from "../../api/audit/why.ts";
import { postgresCursor } from "../../infra/stores/postgres/cursor.ts";
import { sealedStreamsProjection, subjectsProjection } from "../../projections/audit/projection.ts";
import { auditViews } from "../../projections/audit/queries.ts";
import { textIndex } from "../../projections/search/text-index.ts";
import { Eraser, type Erasure } from "../../runtime/audit/eraser.ts";
import { Sealer } from "../../runtime/audit/sealer.ts";
import { Trail } from "../../runtime/audit/trail.ts";
import { Verifier } from "../../runtime/audit/verifier.ts";
import type { AppFeature } from "../core/feature.ts";

declare module "../core/feature.ts" {
  interface Wiring {
    erasure?: Erasure;
    /** Whether a task's output may reveal a memory that has since been forgotten. */
    knowsForgotten?(taskId: string, subjectRef: string | null): Promise<boolean>;
  }
}

export const auditApp: AppFeature = {
  projections: [textIndex.projection, sealedStreamsProjection, subjectsProjection],
  resolvers: [AuditSearch, WhyResolver, VerificationResolver, ErasureResolver, TaskErasureFields],
  routes: { "/export": exportRoute },
  wire(app, teardown) {
    const { sql, log, keyring, readModels, wirings } = app;
    const deps = { ...app, signer: keyring.signer, audit: auditViews(readModels) };
    const eraser = new Eraser({ ...deps, erasures: () => wirings.flatMap(({ erasure }) => erasure ?? []) });
    const sealer = new Sealer(deps, postgresCursor(sql, log.id, "seals"));
    const trail = new Trail(app);
    teardown.add(() => trail.flush());
    return {
      services: {
        eraser,
        sealer,
        trail,
        signer: deps.signer,
        verifier: new Verifier(deps),
        onRefusal: (principal, refusal) => trail.refused(principal, refusal),
      },
      jobs: () => [...eraser.jobs(), ...sealer.jobs()],
    };
  },
};
