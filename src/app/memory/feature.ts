import { MemoryResolver } from "../../api/memory/resolver.ts";
import { WhyMemoryFields } from "../../api/memory/why.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { memoryLinksProjection } from "../../projections/memory/links.ts";
import { memoriesProjection, memoryUsesProjection } from "../../projections/memory/projection.ts";
import { memoryIndex } from "../../projections/memory/queries.ts";
import { vectorStore } from "../../projections/memory/vectors.ts";
import { Consolidator } from "../../runtime/memory/consolidation.ts";
import { memoryErasure } from "../../runtime/memory/erasure.ts";
import { memoryWorker } from "../../runtime/memory/handlers.ts";
import { Memories } from "../../runtime/memory/memories.ts";
import type { AppFeature } from "../core/feature.ts";

export const memoryApp: AppFeature = {
  projections: [memoriesProjection, memoryUsesProjection, memoryLinksProjection],
  resolvers: [MemoryResolver, WhyMemoryFields],
  wire(app) {
    const { readModels, clock } = app;
    const memories = new Memories({
      ...app,
      index: memoryIndex(readModels, clock),
      vectors: vectorStore(readModels, clock),
    });
    const deps = { ...app, memories };
    const consolidator = new Consolidator(deps);
    return {
      services: { memories, consolidator },
      worker: () => memoryWorker(deps),
      jobs: () => [consolidator.job(), memories.embeddings.job()],
      erasure: memoryErasure(deps),
      knowsForgotten: (taskId, subjectRef) => memories.lineage.knowsForgotten(taskStream(taskId), subjectRef),
    };
  },
};
