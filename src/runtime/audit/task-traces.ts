import type { Actor } from "../../domain/core/actor.ts";
import { changeFollowUp } from "../../domain/follow-ups/follow-up.ts";
import type { FollowUps } from "../follow-ups/follow-ups.ts";
import type { TriggerDeps } from "../triggers/dependencies.ts";
import type { AuditViews } from "./ports.ts";

/**
 * A subject's key covers all that is about the subject. Tasks with no subject share their memories, follow-ups and
 * triggers with other tasks, so what one of them left there has to be looked for.
 */

export type TraceDeps = Pick<TriggerDeps, "log" | "reader" | "memories" | "deliveries"> & {
  audit: AuditViews;
  followUps: FollowUps;
};

export interface Traces {
  memories: string[];
  followUps: string[];
  /** Other keys that hold the same text: of deliveries to the tasks, and of a model's work on their episodes. */
  keyRefs: string[];
}

/** A subject has none. */
export async function tracesOf(deps: TraceDeps, keyRef: string): Promise<Traces> {
  const { log, reader, audit } = deps;
  const taskIds = await audit.tasksUnder(keyRef);
  const { memories, helpers } = await deps.memories.lineage.storedBy(taskIds);
  const versions = new Set(memories);
  for (const id of memories)
    for (const later of (await log.unlessDamaged(() => deps.memories.store.corrections(id))) ?? []) versions.add(later);
  const keyRefs = new Set<string | undefined>();
  for (const id of helpers) keyRefs.add((await log.unlessDamaged(() => reader.find(id, 0)))?.keyRef);
  for (const stream of await audit.deliveriesTo(taskIds)) {
    const data = (await log.unlessDamaged(() => deps.deliveries.load(stream)))?.received.data;
    // The news of another task's end is under that task's key.
    if (data?.reason !== "task") keyRefs.add(data?.keyRef);
  }
  return {
    memories: await deps.memories.index.unforgotten([...versions]),
    followUps: await audit.followUpsOf(keyRef),
    keyRefs: [...keyRefs].filter((each) => each !== undefined).filter((each) => each !== keyRef),
  };
}

/** One that is damaged gives no text to anyone, and must not keep the rest. */
export async function removeTraces(
  { log, memories, followUps }: TraceDeps,
  traces: Traces,
  actor: Actor,
): Promise<void> {
  for (const id of traces.memories) await log.unlessDamaged(() => memories.store.forget(id, actor));
  for (const id of traces.followUps) {
    await log.unlessDamaged(() =>
      followUps.change(id, actor, (item) => (item.status === "OPEN" ? changeFollowUp(item, "cancel") : [])),
    );
  }
}
