import type { Erasure } from "../audit/eraser.ts";
import type { Log } from "../log/log.ts";
import type { TaskReader } from "../task/reader.ts";
import type { Memories } from "./memories.ts";

/** Forgets what the erased tasks stored, and reports the keys of the helper tasks that worked on their episodes. */
export function memoryErasure(deps: { log: Log; reader: TaskReader; memories: Memories }): Erasure {
  const { log, reader, memories } = deps;
  return {
    async traces(ref, taskIds) {
      const stored = await memories.lineage.storedBy(taskIds);
      const versions = new Set(stored.memories);
      for (const id of stored.memories)
        for (const later of (await log.unlessDamaged(() => memories.store.corrections(id))) ?? []) versions.add(later);
      const keyRefs = [];
      for (const id of stored.helpers) keyRefs.push((await log.unlessDamaged(() => reader.find(id, 0)))?.keyRef);
      const left = await memories.index.unforgotten([...versions]);
      return {
        keyRefs,
        memories: (await memories.index.countAbout(ref)) + left.length,
        // A damaged memory cannot be read anyway, and must not stop the rest from being forgotten.
        async remove(actor) {
          for (const id of left) await log.unlessDamaged(() => memories.store.forget(id, actor));
        },
      };
    },
  };
}
