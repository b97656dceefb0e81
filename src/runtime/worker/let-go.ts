import { workerActor } from "../../domain/actor.ts";
import { decodeHeader } from "../../domain/log/envelope.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { taskEvents } from "../../domain/task/events.ts";
import { COMMAND_PATIENCE_MS } from "../async/outages.ts";
import type { StoredEvent } from "../log/event-store.ts";
import type { WorkerParts } from "./parts.ts";

const CHANGES_OWNER = new Set(["TaskClaimed", "TaskReleased", "TaskCompleted", "TaskFailed", "TaskCancelled"]);

/** Releases a task whose events this release cannot fold, so that a newer worker can claim it. Reads only headers. */
export async function letGo(taskId: string, { log, id: worker, now }: WorkerParts): Promise<void> {
  const stream = taskStream(taskId);
  const actor = workerActor(worker);
  let tip: StoredEvent | null = null;
  let held = false;
  for await (const page of log.pages(stream)) {
    for (const stored of page) {
      if (CHANGES_OWNER.has(stored.type)) {
        held = stored.type === "TaskClaimed" && decodeHeader(stored).actor.id === actor.id;
      }
      tip = stored;
    }
  }
  if (!held) return;
  const released = { type: "TaskReleased", data: { waitingFor: [] }, content: null, at: now(), actor };
  await log.append(
    taskEvents,
    { stream, tip, ownerRef: null, correlationId: taskId, base: tip?.base },
    [released],
    COMMAND_PATIENCE_MS,
  );
}
