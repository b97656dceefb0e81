import { LRUCache } from "lru-cache";
import { trailEvents, trailStream } from "../../domain/audit/events.ts";
import { subjectActorId } from "../../domain/core/actor.ts";
import { messageOf, PerdureError } from "../../domain/core/errors.ts";
import { isoTime } from "../../domain/core/time.ts";
import type { NewEvent } from "../../domain/log/event-type.ts";
import { streamIn } from "../../domain/log/tenant.ts";
import { upTo } from "../core/cache-size.ts";
import type { Clock } from "../core/clock.ts";
import type { Logger } from "../core/logger.ts";
import type { KeyStore } from "../log/keyring.ts";
import type { Log } from "../log/log.ts";
import { StreamEnd } from "../log/stream-end.ts";
import { actorFor, type Caller } from "../task/caller.ts";

const MAX_PER_MINUTE = 60;
const USER_EXPORTS_PER_MINUTE = 10;

type DataOf<Type> = Extract<NewEvent<typeof trailEvents>, { type: Type }>["data"];
export type ExportRecord = DataOf<"DataExported">;

interface Minute {
  began: number;
  refusals: number;
  exports: number;
}

/** Logs what callers did outside any task, in a stream for each tenant and day. Each tenant has its own limits. */
export class Trail {
  private readonly end: StreamEnd<typeof trailEvents>;
  private readonly minutes = new LRUCache<string, Minute>(upTo(10_000));
  private readonly omitted = new Map<string | null, number>();
  private cancelFlush = () => {};

  constructor(private readonly deps: { log: Log; keyring: KeyStore; logger: Logger; clock: Clock }) {
    this.end = new StreamEnd(deps, trailEvents);
  }

  async record(tenantRef: string | null, caller: Caller, newEvent: NewEvent<typeof trailEvents>): Promise<void> {
    const { keyring, clock } = this.deps;
    // An end user is named by reference, or not at all.
    const subject =
      caller.subject === undefined
        ? ((await keyring.byName(caller.actor.onBehalfOf ?? caller.actor.id, tenantRef)) ?? null)
        : await keyring.byName(caller.subject, tenantRef);
    const actor =
      subject === undefined ? { id: subjectActorId("unknown"), roles: caller.actor.roles } : actorFor(caller, subject);
    await this.end.append(streamIn(tenantRef, trailStream(isoTime(clock.now()).slice(0, 10))), actor, () => newEvent);
  }

  /** Every export must be logged, so one beyond the limit is refused. An end user's count only against their own. */
  exported(tenantRef: string | null, caller: Caller, data: ExportRecord): Promise<void> {
    const most = caller.subject === undefined ? MAX_PER_MINUTE : USER_EXPORTS_PER_MINUTE;
    if (this.thisMinute(tenantRef, caller.subject).exports++ >= most)
      throw new PerdureError("LIMIT_EXCEEDED", `A process serves ${most} exports a minute.`);
    return this.record(tenantRef, caller, { type: "DataExported", data, content: null });
  }

  /** Refusals beyond the limit are only counted, so that a caller cannot fill the log. Never throws. */
  async refused(tenantRef: string | null, caller: Caller, data: DataOf<"CommandRefused">): Promise<void> {
    if (this.thisMinute(tenantRef).refusals++ < MAX_PER_MINUTE)
      return this.recordOrWarn(tenantRef, caller, { type: "CommandRefused", data, content: null });
    if (this.omitted.size === 0) this.cancelFlush = this.deps.clock.setTimer(60_000, () => this.flush());
    this.omitted.set(tenantRef, (this.omitted.get(tenantRef) ?? 0) + 1);
  }

  async flush(): Promise<void> {
    this.cancelFlush();
    const counts = [...this.omitted];
    this.omitted.clear();
    for (const [tenantRef, count] of counts)
      await this.recordOrWarn(
        tenantRef,
        { actor: { id: "perdure:api" } },
        { type: "RefusalsOmitted", data: { count }, content: null },
      );
  }

  private recordOrWarn(...args: Parameters<Trail["record"]>): Promise<void> {
    return this.record(...args).catch((error) =>
      this.deps.logger.warn({ cause: messageOf(error) }, "A refusal could not be logged"),
    );
  }

  private thisMinute(tenantRef: string | null, subject?: string): Minute {
    const [key, now] = [JSON.stringify([tenantRef, subject]), this.deps.clock.elapsedMs()];
    const known = this.minutes.get(key);
    const minute = known && now - known.began < 60_000 ? known : { began: now, refusals: 0, exports: 0 };
    this.minutes.set(key, minute);
    return minute;
  }
}
