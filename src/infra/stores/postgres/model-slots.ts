import type { ModelSlots, SlotAsker } from "../../../runtime/agent/model-slots.ts";
import { type Bus, OLDEST_FIRST_EVERY } from "../../../runtime/cluster/ports.ts";
import { SYSTEM_CLOCK } from "../../../runtime/core/clock.ts";
import { Notifier, pause } from "../../../runtime/core/notifier.ts";
import type { Sql } from "../../../runtime/core/sql.ts";
import { Turns } from "../../../runtime/core/turns.ts";

const TAKE = `
  with live as materialized (select id from perdure_ops.live_processes),
  seen as (select slot, process from perdure_ops.model_slots where model = $1)
  insert into perdure_ops.model_slots as held
  select $1, free.slot, $2 from generate_series(1, $4) free (slot)
  where $2 in (select id from live) and free.slot <> all($3)
    and not exists (select from seen where slot = free.slot and process in (select id from live))
  limit $5
  on conflict (model, slot) do update set process = excluded.process
  where (held.slot, held.process) in (select slot, process from seen)
  returning slot`;

const GIVE_BACK = "delete from perdure_ops.model_slots where model = $1 and process = $2 and slot <> all($3)";

const FREED = "slot freed";
const WANTED = "slot wanted";
const POLL_MS = 250;
/** How long a process that has freed a slot may leave it to others that are waiting. */
const COURTESY_MS = 50;

type Grant = (slot: number) => void;

interface SlotDeps {
  sql: Sql;
  bus: Bus;
  process: string;
}

/** A slot is a row that counts while its process lives, so a dead or frozen process holds none. */
export class PostgresModelSlots implements ModelSlots {
  private readonly queues = new Map<string, ModelQueue>();
  private readonly stopping = new AbortController();

  constructor(private readonly deps: SlotDeps) {}

  async hold<T>(
    model: string,
    limit: number,
    signal: AbortSignal,
    work: () => Promise<T>,
    asker: SlotAsker,
  ): Promise<T> {
    const queue = this.queues.get(model) ?? new ModelQueue(model, this.deps, this.stopping.signal);
    this.queues.set(model, queue);
    const slot = await queue.take(limit, signal, asker);
    try {
      return await work();
    } finally {
      queue.giveBack(slot);
    }
  }

  close(): void {
    this.stopping.abort();
  }
}

/**
 * This process's requests to one model, served by turns among tenants, by one loop that keeps the rows in step with
 * them.
 */
class ModelQueue {
  private readonly waiting = new Turns<Grant>();
  private readonly urgent = new Turns<Grant>();
  private grants = 0;
  private readonly held = new Set<number>();
  private readonly notifier = new Notifier(SYSTEM_CLOCK);
  private limit = 1;
  /** The database may show slots as ours that are not in use. */
  private hasUnusedSlots = false;
  private wantedElsewhereAt = -Infinity;

  constructor(
    private readonly model: string,
    private readonly deps: SlotDeps,
    stopping: AbortSignal,
  ) {
    deps.bus.on(`${FREED} ${model}`, this.notifier.notify);
    deps.bus.on(`${WANTED} ${model}`, (process) => {
      if (process !== deps.process) this.wantedElsewhereAt = performance.now();
    });
    void this.serve(stopping);
  }

  take(limit: number, signal: AbortSignal, asker: SlotAsker): Promise<number> {
    this.limit = limit;
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const giveUp = () => this.leave(grant) && reject(signal.reason);
      const grant = (slot: number) => {
        signal.removeEventListener("abort", giveUp);
        resolve(slot);
      };
      this.waiting.add(asker.tenantRef, grant);
      if (asker.isUrgent) this.urgent.add(asker.tenantRef, grant);
      signal.addEventListener("abort", giveUp);
      this.notifier.notify();
    });
  }

  giveBack(slot: number): void {
    this.held.delete(slot);
    this.hasUnusedSlots = true;
    this.notifier.notify();
  }

  private leave(waiter: Grant): boolean {
    this.urgent.delete(waiter);
    return this.waiting.delete(waiter);
  }

  private async serve(stopping: AbortSignal): Promise<void> {
    while (!stopping.aborted) {
      await this.notifier.wait(this.waiting.size > 0 || this.hasUnusedSlots ? POLL_MS : Infinity, stopping);
      await this.settle().catch(() => {
        // The statement may have taken slots that we never heard of.
        this.hasUnusedSlots = true;
      });
    }
  }

  private async settle(): Promise<void> {
    const { model, held, waiting } = this;
    const { sql, bus, process } = this.deps;
    if (this.hasUnusedSlots) {
      this.hasUnusedSlots = false;
      await sql.query(GIVE_BACK, [model, process, [...held]]);
      bus.publish(`${FREED} ${model}`);
      if (performance.now() - this.wantedElsewhereAt < 2 * POLL_MS)
        await pause(SYSTEM_CLOCK, Math.random() * COURTESY_MS);
    }
    if (waiting.size === 0) return;
    for (const { slot } of await sql.query<{ slot: number }>(TAKE, [
      model,
      process,
      [...held],
      this.limit,
      waiting.size,
    ])) {
      const first = (this.urgent.size > 0 && ++this.grants % OLDEST_FIRST_EVERY > 0 ? this.urgent : waiting).next();
      held.add(slot);
      if (first && this.leave(first)) first(slot);
      else this.giveBack(slot);
    }
    if (waiting.size > 0) bus.publish(`${WANTED} ${model}`, process);
  }
}
