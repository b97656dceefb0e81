import { ErasureResolver, TaskErasureFields } from "../../api/audit/erasure.ts";
import { exportRoute } from "../../api/audit/export/route.ts";
import { OutsideProofResolver } from "../../api/audit/outside-proof.ts";
import { AuditSearch } from "../../api/audit/search.ts";
import { VerificationResolver } from "../../api/audit/verification.ts";
import { WhyResolver } from "../../api/audit/why.ts";
import type { WholeLog } from "../../api/core/services.ts";
import { postgresCursor } from "../../infra/stores/postgres/cursor.ts";
import { sealedStreamsProjection, subjectsProjection } from "../../projections/audit/projection.ts";
import { auditViews } from "../../projections/audit/queries.ts";
import { textIndex } from "../../projections/search/text-index.ts";
import { Eraser, type Erasure } from "../../runtime/audit/eraser.ts";
import { ErasureCommands } from "../../runtime/audit/erasure-commands.ts";
import { periodEvidence } from "../../runtime/audit/period-evidence.ts";
import { proofsIn } from "../../runtime/audit/proofs.ts";
import { tenantAimedAt } from "../../runtime/audit/refusals.ts";
import { ScheduledVerifier } from "../../runtime/audit/scheduled-verifier.ts";
import { Sealer } from "../../runtime/audit/sealer.ts";
import { Stamper } from "../../runtime/audit/stamper.ts";
import { Trail } from "../../runtime/audit/trail.ts";
import { Verifier } from "../../runtime/audit/verifier.ts";
import type { AppFeature, Scoped, Wiring } from "../core/feature.ts";
import { auditGauges } from "./gauges.ts";

declare module "../core/feature.ts" {
  interface Wiring {
    erasure?: Erasure;
    /** Whether a task's output may reveal a memory that has since been forgotten. */
    knowsForgotten?(taskId: string, subjectRef: string | null): Promise<boolean>;
  }
}

export const auditApp: AppFeature = {
  projections: [textIndex, sealedStreamsProjection, subjectsProjection],
  resolvers: [AuditSearch, WhyResolver, VerificationResolver, OutsideProofResolver, ErasureResolver, TaskErasureFields],

  start(app, teardown) {
    const { sql, log, keyring, locks, wirings } = app;
    const { signer } = keyring;
    const deps = { ...app, signer, audit: auditViews(app.readModels), archive: app.wholeLog.archiveAudit };
    const eraser = new Eraser({ ...deps, erasures: () => wirings.flatMap(({ erasure }) => erasure ?? []) });
    const sealer = new Sealer(deps, postgresCursor(sql, log.id, "seals"));
    const verifier = new Verifier(deps);
    const stamper = new Stamper({ ...deps, sealer });
    const scheduledVerifier = new ScheduledVerifier({ ...deps, damaged: () => app.readModels.damaged.list() });
    app.metrics.addGauges(auditGauges(app.deployment, scheduledVerifier, stamper));
    const trail = new Trail(app);
    teardown.add(() => trail.flush());
    const bind = (scoped: Scoped): Wiring => {
      const { tenantRef } = scoped.log;
      const audit = auditViews(scoped.readModels);
      return {
        services: {
          erasures: new ErasureCommands({ ...scoped, locks, audit, awaitErasure: (ref) => eraser.awaitErasure(ref) }),
          proofs: proofsIn(scoped.log, { ...deps, sealer, stamper, verifier }),
          logExport: (caller, data) => trail.exported(tenantRef, caller, data),
          async onRefusal(principal, { tenant, ...refusal }) {
            const isStaffOfAll = principal.namesTenants && principal.subject === undefined;
            const aimedAt = () =>
              tenantAimedAt(deps, tenantRef, { tenant, target: refusal.target }).catch(() => tenantRef);
            await trail.refused(isStaffOfAll ? await aimedAt() : tenantRef, principal, refusal);
          },
        },
        routes: { "/export": exportRoute },
        jobs: () => [...eraser.jobs(), ...sealer.jobs(), stamper.job(), scheduledVerifier.job()],
      };
    };
    const evidenceForPeriod: WholeLog["evidenceForPeriod"] = (span, damaged) =>
      periodEvidence({ ...deps, sealer, stamper }, span, damaged);
    return { bind, wholeLog: { evidenceForPeriod, sealer, signer, verifier, trail, stamper, scheduledVerifier } };
  },
};
