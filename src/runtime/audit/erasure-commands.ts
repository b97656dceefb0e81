import { noSuchSubject, type OwnerRecord, ownKeyOf, requestErasure, setHold } from "../../domain/audit/subject.ts";
import type { Actor } from "../../domain/core/actor.ts";
import { badInput, PerdureError } from "../../domain/core/errors.ts";
import { counted } from "../../domain/core/text.ts";
import { isName, ownerStream, taskStream } from "../../domain/log/streams.ts";
import type { Locks } from "../cluster/ports.ts";
import type { Clock } from "../core/clock.ts";
import type { Keyring, Subject } from "../log/keyring.ts";
import type { Log } from "../log/log.ts";
import { ALL_TENANTS, whileHoldsStand } from "../log/owners.ts";
import { actorFor, type Caller } from "../task/caller.ts";
import { noSuchTask } from "../task/folding.ts";
import type { TaskReader } from "../task/reader.ts";
import { ownerStreams } from "./eraser.ts";
import type { AuditViews } from "./ports.ts";

interface ErasureDeps {
  log: Log;
  keyring: Keyring;
  reader: TaskReader;
  audit: Pick<AuditViews, "tasksUnder" | "heldIn">;
  locks: Locks;
  clock: Clock;
  /** Waits a limited time for an erasure that has been requested. */
  awaitErasure(ref: string): Promise<void>;
}

/** Requests erasures and places legal holds, in one scope. */
export class ErasureCommands {
  private readonly owners: ReturnType<typeof ownerStreams>;

  constructor(private readonly deps: ErasureDeps) {
    this.owners = ownerStreams(deps);
  }

  async record(ref: string): Promise<OwnerRecord | undefined> {
    return isName(ref) ? this.owners.load(ownerStream(ref)) : undefined;
  }

  async hold(caller: Caller, name: string, reason: string | null): Promise<void> {
    const subject = await this.require(name);
    const { log, locks } = this.deps;
    const { tenantRef } = log;
    const set = async () => {
      if (tenantRef !== null && (await this.record(tenantRef))?.requestedAt)
        throw new PerdureError("CONFLICT", "The tenant's erasure has begun, and cannot be stopped.");
      await this.owners.execute(ownerStream(subject.ref), actorFor(caller, subject), (record) =>
        setHold(record, reason),
      );
    };
    // The first lock keeps a disposal out, and the second the tenant's erasure.
    await whileHoldsStand(log, locks, ALL_TENANTS, () =>
      tenantRef === null ? set() : whileHoldsStand(log, locks, tenantRef, set),
    );
  }

  async eraseSubject(caller: Caller, name: string): Promise<OwnerRecord | undefined> {
    const subject = await this.require(name);
    await this.request(subject.ref, actorFor(caller, subject));
    return this.receipt(subject.ref);
  }

  /** Only the first task under a key can be named, so that erasing a fork never takes the task that it came from. */
  async eraseTask({ actor }: Caller, id: string): Promise<OwnerRecord | undefined> {
    const ref = await this.keyToErase(id);
    await this.request(ref, actor);
    return this.receipt(ref);
  }

  /** Erases the tenant that the log is bound to. */
  async eraseTenant({ actor }: Caller): Promise<OwnerRecord | undefined> {
    const { tenantRef } = this.deps.log;
    if (tenantRef === null) throw badInput("Name the tenant to erase.");
    await whileHoldsStand(this.deps.log, this.deps.locks, tenantRef, async () => {
      const { held, unreadable } = await this.deps.audit.heldIn(tenantRef);
      if (unreadable.length > 0)
        throw new PerdureError(
          "CONFLICT",
          `The stream ${unreadable[0]} is damaged, and may have a legal hold. Repair it first.`,
        );
      if (held > 0)
        throw new PerdureError(
          "CONFLICT",
          `The tenant has ${counted(held, "subject")} under a legal hold. Release each hold first.`,
        );
      await this.request(tenantRef, actor);
    });
    return this.receipt(tenantRef);
  }

  /** Throws a conflict unless the task is the first under a key of its own. */
  async keyToErase(id: string): Promise<string> {
    const { reader, audit, log } = this.deps;
    const start = await reader.find(id, 0);
    // Whose it was is no longer known, so only a caller who sees all tenants is told.
    if (!start && !log.scope && isName(id) && (await log.retirementOf(taskStream(id)))?.isDisposed)
      throw new PerdureError(
        "NOT_FOUND",
        "That task is gone. Any memory that came from it stays until it is forgotten.",
      );
    if (!start) throw noSuchTask(id);
    const keyRef = ownKeyOf(start);
    const [first = id] = await audit.tasksUnder(keyRef);
    if (first !== id) {
      throw new PerdureError(
        "CONFLICT",
        `Task ${id} comes from task ${first}, and shares its key. Erase that one, and all that came from it goes too.`,
      );
    }
    return keyRef;
  }

  private request(ref: string, actor: Actor): Promise<unknown> {
    const byUser = this.deps.log.scope?.user !== undefined;
    return this.owners.execute(ownerStream(ref), actor, (record) => requestErasure(record, "request", byUser));
  }

  private async receipt(ref: string): Promise<OwnerRecord | undefined> {
    await this.deps.awaitErasure(ref);
    return this.record(ref);
  }

  private async require(name: string): Promise<Subject> {
    const subject = await this.deps.keyring.byName(name);
    const { scope, tenantRef } = this.deps.log;
    if (!subject)
      throw scope?.user
        ? new PerdureError("NOT_FOUND", "Nothing is held about you.")
        : noSuchSubject(tenantRef !== null);
    return subject;
  }
}
