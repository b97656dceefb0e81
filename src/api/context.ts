import type { EventAt } from "../domain/task/calls/payloads.ts";
import type { TaskSummary } from "../domain/task/summary.ts";
import type { Task } from "../domain/task/task.ts";
import type { LoggedTaskEvent } from "../runtime/task/folding.ts";
import { noSuchTask } from "../runtime/task/folding.ts";
import type { Credentials, Principal } from "./auth.ts";
import { LimitError } from "./limits.ts";
import type { Services } from "./services.ts";

/** The state of one query, one mutation, or one update of a subscription. */
export class Context {
  private events = new Map<string, Promise<LoggedTaskEvent | undefined>>();
  private rows = 0;

  private constructor(
    readonly services: Services,
    private readonly credentials: Credentials,
    public principal: Principal,
  ) {}

  static async open(services: Services, credentials: Credentials): Promise<Context> {
    return new Context(services, credentials, await services.authenticator.authenticate(credentials));
  }

  /** Begins a subscription's next update. Throws if its token has been withdrawn or has expired since the last. */
  async renew(): Promise<void> {
    this.principal = await this.services.authenticator.authenticate(this.credentials);
    this.events = new Map();
    this.rows = 0;
  }

  /** Lists nest, so the page size alone does not bound a request. */
  chargeRows(rows: number): void {
    this.rows += rows;
    const { limits } = this.services;
    if (this.rows > limits.rowsPerRequest)
      throw new LimitError("The request reads too many rows", "rowsPerRequest", limits);
  }

  /** Each event is read once, however many fields show a part of it. */
  event(taskId: string, revision: number | null): Promise<LoggedTaskEvent | undefined> {
    if (revision === null) return Promise.resolve(undefined);
    const key = `${taskId}@${revision}`;
    const event = this.events.get(key) ?? this.services.reader.eventAt(taskId, revision);
    this.events.set(key, event);
    return event;
  }

  /** The whole state behind a summary, at the same revision. */
  async stateOf({ id, revision }: TaskSummary): Promise<Task> {
    const task = await this.services.reader.find(id, revision);
    if (!task) throw noSuchTask(id);
    return task;
  }

  /** A lookup that knows just this one event. */
  async lookup(taskId: string, revision: number | null): Promise<EventAt> {
    const event = await this.event(taskId, revision);
    return () => event;
  }
}
