import { LRUCache } from "lru-cache";
import { missingEvent } from "../../domain/log/envelope.ts";
import { taskStream } from "../../domain/log/streams.ts";
import type { EventAt } from "../../domain/task/call-payloads.ts";
import type { Task } from "../../domain/task/task.ts";
import type { LoggedTaskEvent } from "../../runtime/task/folding.ts";
import type { TaskAtRevision } from "../../runtime/task/timeline.ts";
import type { Credentials, Principal } from "./auth.ts";
import { RequestQuota } from "./quota.ts";
import type { Services } from "./services.ts";

const EVENTS_KEPT_BYTES = 32 * 1024 * 1024;

/** The state of one query, one mutation, or one update of a subscription. */
export class Context {
  quota: RequestQuota;
  private events: LRUCache<string, Promise<LoggedTaskEvent | undefined>> | undefined;

  private constructor(
    readonly services: Services,
    private readonly credentials: Credentials,
    public principal: Principal,
  ) {
    this.quota = new RequestQuota(services.limits);
  }

  static async open(services: Services, credentials: Credentials): Promise<Context> {
    return new Context(services, credentials, await services.authenticator.authenticate(credentials));
  }

  /** Begins a subscription's next update. Throws if its token has been withdrawn or has expired since the last. */
  async renew(): Promise<void> {
    this.principal = await this.services.authenticator.authenticate(this.credentials);
    this.events = undefined;
    this.quota = new RequestQuota(this.services.limits);
  }

  chargeRows(rows: number): void {
    this.quota.chargeRows(rows);
  }

  /** Reads an event through a small cache, so that fields which show parts of the same event share one read. */
  event(taskId: string, revision: number | null): Promise<LoggedTaskEvent | undefined> {
    if (revision === null) return Promise.resolve(undefined);
    const key = `${taskId}@${revision}`;
    this.events ??= new LRUCache({ maxSize: EVENTS_KEPT_BYTES });
    const { events } = this;
    const kept = events.get(key);
    if (kept) return kept;
    const { log } = this.services;
    const reading = log.reading(taskStream(taskId), async () => {
      const event = await log.openTaskEvent(await log.requireOfTask(taskId, revision));
      events.set(key, Promise.resolve(event), { size: this.quota.bytesOf(event) });
      return event;
    });
    events.set(key, reading, { size: 1 });
    return reading;
  }

  /** Loads the full state of a task at the revision of its summary. */
  async stateOf({ id, revision }: TaskAtRevision): Promise<Task> {
    const task = (await this.services.tasks.load(id, revision))?.task;
    if (!task || task.revision < revision) throw missingEvent(taskStream(id), (task?.revision ?? -1) + 1);
    return task;
  }

  /** Counts the damaged streams. An end user is told only of those that may be about them. */
  async damagedStreams(): Promise<number> {
    const { keyring, readModels } = this.services;
    const { subject } = this.principal;
    if (subject === undefined) return readModels.damaged.count();
    const known = await keyring.byName(subject);
    return known ? readModels.damaged.count(known.ref) : 0;
  }

  /** Loads one event, for the domain's functions that take an event lookup. */
  async lookup(taskId: string, revision: number | null): Promise<EventAt> {
    const event = await this.event(taskId, revision);
    return () => event;
  }
}
