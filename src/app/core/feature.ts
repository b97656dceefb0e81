import { LRUCache } from "lru-cache";
import type { ResolverClass } from "../../api/core/schema.ts";
import type { Services, WholeLog } from "../../api/core/services.ts";
import type { Routes } from "../../api/transport/server.ts";
import type { Environment } from "../../infra/core/environment.ts";
import type { Teardown } from "../../infra/core/teardown.ts";
import type { Projection } from "../../projections/engine/projection.ts";
import type { AgentTracer } from "../../runtime/agent/tracer.ts";
import type { Job } from "../../runtime/cluster/scheduler.ts";
import type { Rights } from "../../runtime/log/binding.ts";
import type { Reaction } from "../../runtime/log/reactor.ts";
import type { Deployment } from "../../runtime/tools/deployment.ts";
import type { WorkerFeature } from "../../runtime/worker/feature.ts";
import type { Core } from "./core.ts";

/** The services of one scope, with those of the features that have been bound so far. Nothing in it reaches further. */
export type Scoped = Services & { id: string; wirings: readonly Wiring[] };

/** The core, with the features' services for the whole log, and the way to those of a scope. */
export type Wired = Core &
  Scoped & {
    wholeLog: WholeLog;
    /** With no rights given, the services hold everything. */
    servicesFor(rights?: Rights): Scoped;
  };

/** Makes a feature's services for one scope. It is called often, so any state is in `log.shared` or comes from `start`. */
type Bind = (scoped: Scoped, app: Wired) => Wiring;

/** One feature's entry in the list in `src/app/features.ts`. */
export interface AppFeature {
  projections?: Projection[];
  resolvers?: ResolverClass[];
  /** Returns the feature's findings for `perdure doctor`. */
  examine?(deployment: Deployment, environment: Environment): Finding[];
  bind?: Bind;
  /** Replaces `bind` in a feature that needs something once for each process. */
  start?(app: Wired, teardown: Teardown): { bind: Bind; wholeLog?: Partial<WholeLog> };
}

export interface Finding {
  check: string;
  ok: boolean;
  detail: string;
}

/**
 * What a feature runs in one scope. Jobs, reactions and routes are taken from the wiring for the whole log. Features
 * that others build on declare more members.
 */
export interface Wiring {
  /** Services for the feature's resolvers, and for the features after it in the list. */
  services?: Partial<Services>;
  /** HTTP routes other than GraphQL, by their paths. */
  routes?: Routes;
  /** Called in a process that has the role worker. */
  worker?(tracer: AgentTracer): WorkerFeature;
  /** Called in a process that has the role scheduler. */
  jobs?(): Job[];
  /** Returns the feature's reactions to events. It is called again for each batch of events. */
  reactions?(): Reaction[] | Promise<Reaction[]>;
}

const TENANTS_KEPT = 2000;

export function wireFeatures(core: Core, features: readonly AppFeature[], teardown: Teardown): Wired {
  const binds: Bind[] = [];
  const empty = (rights?: Rights) =>
    ({ ...core.coreFor(rights), wirings: [] as Wiring[] }) as Scoped & { wirings: Wiring[] };
  const add = (scoped: ReturnType<typeof empty>, bind: Bind) => {
    const wiring = bind(scoped, app);
    scoped.wirings.push(wiring);
    Object.assign(scoped, wiring.services);
  };
  const build = (rights: Rights) => {
    const scoped = empty(rights);
    for (const bind of binds) add(scoped, bind);
    return scoped;
  };
  const ofTenants = new LRUCache<string, Scoped>({
    max: TENANTS_KEPT,
    memoMethod: (ref) => build({ tenantRef: ref || null }),
  });
  const whole = empty();
  const wholeLog: Partial<WholeLog> = { readModels: core.readModelStore };
  const servicesFor = (rights?: Rights) =>
    !rights ? whole : rights.user ? build(rights) : ofTenants.memo(rights.tenantRef ?? "");
  const app: Wired = {
    ...core,
    ...whole,
    keyring: core.keyring,
    servicesFor,
    wholeLog: wholeLog as WholeLog,
  };
  for (const feature of features) {
    const started = feature.start?.(app, teardown);
    Object.assign(app.wholeLog, started?.wholeLog);
    const bind = started?.bind ?? feature.bind;
    if (!bind) continue;
    binds.push(bind);
    add(whole, bind);
    Object.assign(app, whole.wirings.at(-1)?.services);
  }
  return app;
}
