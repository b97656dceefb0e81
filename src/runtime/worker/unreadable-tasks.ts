import { workerActor } from "../../domain/core/actor.ts";
import { decodeHeader } from "../../domain/log/envelope.ts";
import { taskStream } from "../../domain/log/streams.ts";
import type { Clock } from "../core/clock.ts";
import { COMMAND_DEADLINE_MS } from "../core/retry.ts";
import { tenantOfEvent } from "../log/codec.ts";
import type { StoredEvent } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";

/** Releases a task whose events this release cannot fold, so that a newer worker can claim it. Reads only headers. */
export async function releaseUnreadableTask(
  taskId: string,
  { log, id: worker, clock }: { log: Log; id: string; clock: Clock },
): Promise<void> {
  const stream = taskStream(taskId);
  const actor = workerActor(worker);
  let head: StoredEvent | null = null;
  let held = false;
  for await (const page of log.pages(stream)) {
    for (const stored of page) {
      if (log.traitsOf(stored.type).changesOwner) {
        held = stored.type === "TaskClaimed" && decodeHeader(stored).actor.id === actor.id;
      }
      head = stored;
    }
  }
  if (!held) return;
  const released = { type: "TaskReleased", data: { waitingFor: [] }, content: null, at: clock.now(), actor };
  await log.append(
    log.domain.taskEvents,
    { stream, head, ownerRef: head && tenantOfEvent(head), correlationId: taskId, base: head?.base },
    [released],
    COMMAND_DEADLINE_MS,
  );
}
