import { LRUCache } from "lru-cache";
import type { Actor } from "../../domain/core/actor.ts";
import { badInput } from "../../domain/core/errors.ts";
import {
  changeLimits,
  DEFAULT_TENANT,
  firstOfEach,
  type LimitsChange,
  limitsStream,
  type TenantLimits,
  tenantEvents,
} from "../../domain/tenants/limits.ts";
import { upTo } from "../core/cache-size.ts";
import type { Clock } from "../core/clock.ts";
import { Aggregates } from "../log/aggregates.ts";
import type { Broadcasts } from "../log/broadcasts.ts";
import type { KeyStore } from "../log/keyring.ts";
import type { Log } from "../log/log.ts";
import type { Deployment } from "../tools/deployment.ts";

interface TenantDeps {
  log: Log;
  keyring: KeyStore;
  broadcasts: Pick<Broadcasts, "on">;
  deployment: () => Deployment;
  clock: Clock;
  /** The tenants that have anything in the log, also those that have been erased. */
  logged(): Promise<string[]>;
}

export interface Tenant {
  ref: string;
  name: string;
}

/** Knows the tenants and their limits. */
export class Tenants {
  private readonly streams: Aggregates<typeof tenantEvents, TenantLimits>;
  /** By the tenant's reference. The queue asks for these at every turn. */
  private readonly known = new LRUCache<string, Promise<{ name: string | null; set: TenantLimits | undefined }>>(
    upTo(20_000),
  );

  constructor(private readonly deps: TenantDeps) {
    this.streams = new Aggregates(deps, {
      catalog: tenantEvents,
      evolve: (_before, { data }) => data,
      encryptedFor: () => null,
      headersOnly: true,
    });
    deps.broadcasts.on("TenantLimitsSet", () => this.known.clear());
  }

  /** Those that have data or an entry in the config, in the order of their names. */
  async list(): Promise<Tenant[]> {
    const { keyring, deployment, logged } = this.deps;
    const configured = [...deployment().tenants.keys()].filter((name) => name !== DEFAULT_TENANT);
    const owners = await Promise.all([
      ...configured.map((name) => keyring.ensureTenant(name)),
      ...(await logged()).map((ref) => keyring.byRef(ref)),
    ]);
    const living = new Map(
      owners.flatMap((owner) => (owner?.name ? [[owner.ref, { ref: owner.ref, name: owner.name }]] : [])),
    );
    return [...living.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  async limitsOf(tenantRef: string): Promise<TenantLimits> {
    const { tenants } = this.deps.deployment();
    const [own, defaults] = await Promise.all([this.lookUp(tenantRef), this.lookUp(null)]);
    const configured = own.name === null || own.name === DEFAULT_TENANT ? undefined : tenants.get(own.name);
    return firstOfEach([own.set, configured, defaults.set, tenants.get(DEFAULT_TENANT)]);
  }

  async setLimits(actor: Actor, { ref, name }: Tenant, change: LimitsChange): Promise<void> {
    const [unpriced] = this.deps.deployment().unpriced;
    if (unpriced && (change.spend?.day?.usd ?? change.spend?.month?.usd))
      throw badInput(`${unpriced} has no price, so a spend cap in usd could not count it.`);
    await this.streams.execute(limitsStream(name === DEFAULT_TENANT ? null : ref), actor, (before = {}) =>
      changeLimits(before, change),
    );
    this.known.clear();
  }

  private lookUp(tenantRef: string | null) {
    const { log } = this.deps;
    const key = tenantRef ?? "";
    const read = async () => ({
      name: await log.tenantName(tenantRef),
      set: await log.unlessDamaged(() => this.streams.load(limitsStream(tenantRef))),
    });
    const found =
      this.known.get(key) ??
      read().catch((error) => {
        this.known.delete(key);
        throw error;
      });
    this.known.set(key, found);
    return found;
  }
}

declare module "../tools/deployment.ts" {
  interface Deployment {
    /** The limits in the config, by the tenant's name. */
    tenants: ReadonlyMap<string, TenantLimits>;
    /** The paths in the config of the models and the embedder that are in use and have no price. */
    unpriced: readonly string[];
  }
}
