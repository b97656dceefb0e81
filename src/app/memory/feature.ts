import { MemoryResolver } from "../../api/memory/resolver.ts";
import { WhyMemoryFields } from "../../api/memory/why.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { memoryLinksProjection } from "../../projections/memory/links.ts";
import { memoriesProjection, memoryUsesProjection } from "../../projections/memory/projection.ts";
import { memoryIndex } from "../../projections/memory/queries.ts";
import { vectorStore } from "../../projections/memory/vectors.ts";
import { Consolidator } from "../../runtime/memory/consolidation.ts";
import { consolidationJob } from "../../runtime/memory/consolidation-job.ts";
import { memoryErasure } from "../../runtime/memory/erasure.ts";
import { memoryWorker } from "../../runtime/memory/handlers.ts";
import { Memories } from "../../runtime/memory/memories.ts";
import type { AppFeature } from "../core/feature.ts";

export const memoryApp: AppFeature = {
  projections: [memoriesProjection, memoryUsesProjection, memoryLinksProjection],
  resolvers: [MemoryResolver, WhyMemoryFields],
  bind(scoped, app) {
    const { readModels, clock, log } = scoped;
    const inTenant = (tenantRef: string | null) => app.servicesFor({ tenantRef });
    const memories = new Memories({
      ...scoped,
      index: memoryIndex(readModels, clock),
      vectors: vectorStore(readModels, clock),
      ofTenant: log.scope?.user && (() => inTenant(log.tenantRef).memories),
    });
    const deps = { ...scoped, memories };
    return {
      services: { memories, consolidator: new Consolidator(deps) },
      worker: () => memoryWorker(deps),
      jobs: () => [consolidationJob(deps, (tenantRef) => inTenant(tenantRef).consolidator), memories.embeddings.job()],
      erasure: memoryErasure(deps),
      knowsForgotten: (taskId, subjectRef) => memories.lineage.knowsForgotten(taskStream(taskId), subjectRef),
    };
  },
};
