import { namesIn, taskStream } from "../../domain/log/streams.ts";
import { streamIn, tenantOfStream } from "../../domain/log/tenant.ts";
import { type Firing, triggerEvents } from "../../domain/triggers/events.ts";
import { deliveryStream, triggerStream } from "../../domain/triggers/streams.ts";
import { lastWhere } from "../core/bisect.ts";
import type { StoredEvent } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";
import { type OriginCheck, precedes, type RestoreMark } from "../restores/restores.ts";

const BACKWARD_EVENTS = 32;

/** Tells which of the tasks that triggers start after a restore may have been started in the lost events too. */
export class RestoredRuns {
  constructor(private readonly log: Log) {}

  readonly check: OriginCheck = async (mark, taskId, { trigger, stream }) => {
    if (trigger === null) return undefined;
    if (stream !== streamIn(tenantOfStream(stream), triggerStream(trigger))) return precedes(this.log, mark, stream, 0);
    // A firing's task is created before its trigger logs anything else.
    const { position } = await this.log.storedAt({ stream: taskStream(taskId), revision: 0 });
    const revision = await lastWhere((each) => precedes(this.log, { position }, stream, each));
    return this.firesAgain(mark, stream, revision);
  };

  /** A trigger's first run after a restore works from an old poll and old state, so it may repeat a lost run. */
  private async firesAgain(mark: RestoreMark, stream: string, revision: number): Promise<boolean> {
    /** Whether the next firing that is read decides too: the task's own, or one whose leftovers a deciding run took. */
    let decides = true;
    /** Whether a deciding run is the first since the restore, unless an earlier one has caught up. */
    let mayBeFirst = false;
    for await (const stored of this.backFrom(stream, revision)) {
      if (stored.position < mark.position) return true;
      const event = this.log.peek(triggerEvents, stored);
      if (event.type !== "TriggerFired") continue;
      const { reason, dequeued } = event.data;
      if (reason !== "deliveries" && !dequeued) mayBeFirst = false;
      if (decides) {
        if (await this.answersOldCause(mark, stream, event)) return true;
        mayBeFirst ||= reason !== "deliveries";
        decides = Boolean(dequeued);
      }
      if (!decides && !mayBeFirst) break;
    }
    return false;
  }

  /** Whether it fired for an instant or a delivery from before the restore. */
  private async answersOldCause(mark: RestoreMark, stream: string, { data }: Firing): Promise<boolean> {
    if (data.reason !== "deliveries") return (data.instant ?? Infinity) <= mark.at;
    for (const delivery of data.deliveries)
      if (await precedes(this.log, mark, deliveryStream(namesIn(stream)[0], delivery), 0)) return true;
    return false;
  }

  private async *backFrom(stream: string, revision: number): AsyncGenerator<StoredEvent> {
    for (let upTo = revision; upTo >= 0; upTo -= BACKWARD_EVENTS) {
      const piece: StoredEvent[] = [];
      for await (const page of this.log.pages(stream, Math.max(0, upTo - BACKWARD_EVENTS + 1), upTo))
        piece.push(...page);
      yield* piece.reverse();
    }
  }
}
