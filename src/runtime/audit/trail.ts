import { trailEvents, trailStream } from "../../domain/audit/events.ts";
import { subjectActorId } from "../../domain/core/actor.ts";
import { messageOf, PerdureError } from "../../domain/core/errors.ts";
import { isoTime } from "../../domain/core/time.ts";
import type { NewEvent } from "../../domain/log/event-type.ts";
import type { Clock } from "../core/clock.ts";
import type { Logger } from "../core/logger.ts";
import type { Keyring } from "../log/keyring.ts";
import type { Log } from "../log/log.ts";
import { StreamEnd } from "../log/stream-end.ts";
import { actorFor, type Caller } from "../task/caller.ts";

const MAX_PER_MINUTE = 60;

/** Logs what callers did outside any task, in a stream for each day. */
export class Trail {
  private readonly end: StreamEnd<typeof trailEvents>;
  private minute = { began: -Infinity, refusals: 0, exports: 0 };
  private omitted = 0;
  private cancelFlush = () => {};

  constructor(private readonly deps: { log: Log; keyring: Keyring; logger: Logger; clock: Clock }) {
    this.end = new StreamEnd(deps, trailEvents);
  }

  async record(caller: Caller, newEvent: NewEvent<typeof trailEvents>): Promise<void> {
    const { keyring, clock } = this.deps;
    // An end user is named by reference, or not at all.
    const subject =
      caller.subject === undefined
        ? ((await keyring.byName(caller.actor.onBehalfOf ?? caller.actor.id)) ?? null)
        : await keyring.byName(caller.subject);
    const actor =
      subject === undefined ? { id: subjectActorId("unknown"), roles: caller.actor.roles } : actorFor(caller, subject);
    await this.end.append(trailStream(isoTime(clock.now()).slice(0, 10)), actor, () => newEvent);
  }

  /** Every export must be logged, so one beyond the limit is refused. */
  exported(
    caller: Caller,
    data: Extract<NewEvent<typeof trailEvents>, { type: "DataExported" }>["data"],
  ): Promise<void> {
    if (this.thisMinute().exports++ >= MAX_PER_MINUTE)
      throw new PerdureError("LIMIT_EXCEEDED", `A process serves ${MAX_PER_MINUTE} exports a minute.`);
    return this.record(caller, { type: "DataExported", data, content: null });
  }

  /** Refusals beyond the limit are only counted, so that a caller cannot fill the log. Never throws. */
  async refused(
    caller: Caller,
    data: Extract<NewEvent<typeof trailEvents>, { type: "CommandRefused" }>["data"],
  ): Promise<void> {
    if (this.thisMinute().refusals++ < MAX_PER_MINUTE)
      return this.recordOrWarn(caller, { type: "CommandRefused", data, content: null });
    if (this.omitted++ === 0) this.cancelFlush = this.deps.clock.setTimer(60_000, () => this.flush());
  }

  async flush(): Promise<void> {
    this.cancelFlush();
    const count = this.omitted;
    this.omitted = 0;
    if (count > 0)
      await this.recordOrWarn(
        { actor: { id: "perdure:api" } },
        { type: "RefusalsOmitted", data: { count }, content: null },
      );
  }

  private recordOrWarn(caller: Caller, newEvent: NewEvent<typeof trailEvents>): Promise<void> {
    return this.record(caller, newEvent).catch((error) =>
      this.deps.logger.warn({ cause: messageOf(error) }, "A refusal could not be logged"),
    );
  }

  private thisMinute() {
    if (this.deps.clock.elapsedMs() - this.minute.began >= 60_000)
      this.minute = { began: this.deps.clock.elapsedMs(), refusals: 0, exports: 0 };
    return this.minute;
  }
}
