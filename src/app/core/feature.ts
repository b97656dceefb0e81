import type { ResolverClass } from "../../api/core/schema.ts";
import type { Services } from "../../api/core/services.ts";
import type { Routes } from "../../api/transport/server.ts";
import type { Environment } from "../../infra/core/environment.ts";
import type { Teardown } from "../../infra/core/teardown.ts";
import type { Projection } from "../../projections/engine/projection.ts";
import type { AgentTracer } from "../../runtime/agent/tracer.ts";
import type { Job } from "../../runtime/cluster/scheduler.ts";
import type { Reaction } from "../../runtime/log/reactor.ts";
import type { Deployment } from "../../runtime/tools/deployment.ts";
import type { WorkerFeature } from "../../runtime/worker/feature.ts";
import type { Core } from "./core.ts";

/** The core, with the services of the features that have been wired so far. */
export type Wired = Core & Omit<Services, "authenticator"> & { wirings: readonly Wiring[] };

/** One feature's entry in the list in `src/app/features.ts`. */
export interface AppFeature {
  projections?: Projection[];
  resolvers?: ResolverClass[];
  /** HTTP routes other than GraphQL, by their paths. */
  routes?: Routes;
  /** Returns the feature's findings for `perdure doctor`. */
  examine?(deployment: Deployment, environment: Environment): Finding[];
  wire?(app: Wired, teardown: Teardown): Wiring;
}

export interface Finding {
  check: string;
  ok: boolean;
  detail: string;
}

/** What a feature runs in one process. Features that others build on declare more members. */
export interface Wiring {
  /** Services for the feature's resolvers, and for the features after it in the list. */
  services?: Partial<Services>;
  /** Called in a process that has the role worker. */
  worker?(tracer: AgentTracer): WorkerFeature;
  /** Called in a process that has the role scheduler. */
  jobs?(): Job[];
  /** Returns the feature's reactions to events. It is called again for each batch of events. */
  reactions?(): Reaction[] | Promise<Reaction[]>;
}

export function wireFeatures(core: Core, features: readonly AppFeature[], teardown: Teardown): Wired {
  const wirings: Wiring[] = [];
  const app = { ...core, wirings } as Core & { wirings: readonly Wiring[] } as Wired;
  for (const { wire } of features) {
    const wiring = wire?.(app, teardown) ?? {};
    wirings.push(wiring);
    Object.assign(app, wiring.services);
  }
  return app;
}
