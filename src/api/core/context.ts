import { LRUCache } from "lru-cache";
import { badInput, PerdureError } from "../../domain/core/errors.ts";
import { missingEvent } from "../../domain/log/envelope.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { isTenantName, TENANT_NAME_RULE } from "../../domain/log/tenant.ts";
import type { EventAt } from "../../domain/task/call-payloads.ts";
import type { Task } from "../../domain/task/task.ts";
import type { LoggedTaskEvent } from "../../runtime/task/folding.ts";
import type { TaskAtRevision } from "../../runtime/task/timeline.ts";
import type { Credentials, Principal } from "./auth.ts";
import type { Backend } from "./backend.ts";
import { RequestQuota } from "./quota.ts";
import type { Services, WholeLog } from "./services.ts";

const EVENTS_KEPT_BYTES = 32 * 1024 * 1024;

/** What the contexts of one request share. */
interface Request {
  backend: Backend;
  credentials: Credentials;
  principal: Principal;
  quota: RequestQuota;
  events?: LRUCache<string, Promise<LoggedTaskEvent | undefined>> | undefined;
}

/** The state of one query, one mutation, or one update of a subscription, with the services that its caller may use. */
export class Context {
  private readonly request: Request;
  readonly services: Services;

  /** With no `tenantRef`, it spans all tenants. An end user is in one tenant, or in none. */
  private constructor(request: Request, tenantRef: string | null | undefined) {
    const { subject: name, agents = [] } = request.principal;
    this.request = request;
    this.services = request.backend.servicesFor(
      name !== undefined
        ? { tenantRef: tenantRef ?? null, user: { name, agents } }
        : tenantRef === undefined
          ? undefined
          : { tenantRef },
    );
  }

  static async open(backend: Backend, credentials: Credentials): Promise<Context> {
    const principal = await backend.authenticator.authenticate(credentials);
    const request = { backend, credentials, principal, quota: new RequestQuota(backend.limits) };
    const tenant = credentials.tenant ?? principal.tenant;
    return new Context(request, tenant === undefined ? undefined : await Context.refOf(request, tenant));
  }

  /** The refusal is the same whether or not the tenant exists. */
  private static async refOf({ principal, backend }: Request, name: unknown): Promise<string> {
    if (!principal.namesTenants && name !== principal.tenant)
      throw new PerdureError("FORBIDDEN", "This token cannot name a tenant other than its own.");
    if (typeof name !== "string" || !isTenantName(name))
      throw badInput(`The tenant is not valid: ${TENANT_NAME_RULE}.`);
    return (await backend.keyring.ensureTenant(name)).ref;
  }

  get principal(): Principal {
    return this.request.principal;
  }

  get quota(): RequestQuota {
    return this.request.quota;
  }

  /** The context for what an argument places in that tenant. With no name, it is this one. */
  async inTenant(name: string | null | undefined): Promise<Context> {
    if (typeof name !== "string") return this;
    const { credentials, principal } = this.request;
    if (principal.namesTenants && name !== (credentials.tenant ?? name))
      throw badInput(`The request is kept to the tenant "${credentials.tenant}", so it cannot name "${name}".`);
    return new Context(this.request, await Context.refOf(this.request, name));
  }

  /** Narrows a context that spans tenants to one, by default to the data that has none. Any other stays as it is. */
  narrowed(tenantRef: string | null = null): Context {
    return this.services.log.scope ? this : new Context(this.request, tenantRef);
  }

  get spansTenants(): boolean {
    return this.principal.tenant === undefined && this.principal.subject === undefined;
  }

  /** The services that concern all tenants at once, and those that hold all data. */
  get wholeLog(): WholeLog & { services: Services } {
    if (!this.spansTenants)
      throw new PerdureError("FORBIDDEN", "This concerns all tenants, so it needs a token that has no tenant.");
    const { backend } = this.request;
    return { ...backend.wholeLog, services: backend.servicesFor() };
  }

  /**
   * Begins a subscription's next update. Throws if its token has been withdrawn, has expired or now reaches other data,
   * or if its tenant is gone.
   */
  async renew(): Promise<void> {
    const request = this.request;
    const principal = await request.backend.authenticator.authenticate(request.credentials);
    const reachOf = ({ tenant, namesTenants, subject, agents }: Principal) =>
      JSON.stringify([tenant, namesTenants, subject, agents]);
    if (reachOf(principal) !== reachOf(request.principal))
      throw new PerdureError("UNAUTHENTICATED", "The token's tenant, subject or agents have changed. Subscribe again.");
    const { log } = this.services;
    if (log.tenantRef !== null && (await log.tenantName()) === null)
      throw new PerdureError("CONFLICT", "The tenant has been erased.");
    Object.assign(request, { principal, events: undefined, quota: new RequestQuota(this.services.limits) });
  }

  chargeRows(rows: number): void {
    this.quota.chargeRows(rows);
  }

  /** Reads an event through a small cache, so that fields which show parts of the same event share one read. */
  event(taskId: string, revision: number | null): Promise<LoggedTaskEvent | undefined> {
    if (revision === null) return Promise.resolve(undefined);
    const key = `${taskId}@${revision}`;
    this.request.events ??= new LRUCache({ maxSize: EVENTS_KEPT_BYTES });
    const { events } = this.request;
    const kept = events.get(key);
    if (kept) return kept;
    const { log } = this.services;
    const reading = log.reading(taskStream(taskId), async () => {
      const event = await log.readTaskEvent(taskId, revision);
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

  /** Loads one event, for the domain's functions that take an event lookup. */
  async lookup(taskId: string, revision: number | null): Promise<EventAt> {
    const event = await this.event(taskId, revision);
    return () => event;
  }
}
