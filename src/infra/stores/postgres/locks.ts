import { messageOf, PerdureError } from "../../../domain/core/errors.ts";
import type { Locks } from "../../../runtime/cluster/ports.ts";
import { KeyedLock } from "../../../runtime/core/keyed-lock.ts";
import type { Database } from "./database.ts";

const CONNECTIONS = 4;
/** A holder that has frozen is disconnected after this long, which frees its key. */
const HOLD_MS = 20_000;
const WAIT_MS = HOLD_MS + 5000;

interface Waiter {
  run(): Promise<void>;
  reject(error: unknown): void;
}

/** Advisory locks. All the work that waits for a key in this process runs under one hold, so a burst costs few. */
export class PostgresLocks implements Locks {
  private readonly pool;
  private readonly lock = new KeyedLock();
  private readonly waiting = new Map<string, Waiter[]>();

  constructor(database: Database) {
    this.pool = database.separatePool(CONNECTIONS, WAIT_MS);
  }

  hold<T>(key: string, work: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const group = this.waiting.get(key) ?? [];
      group.push({ run: () => Promise.resolve().then(work).then(resolve, reject), reject });
      if (group.length > 1) return;
      this.waiting.set(key, group);
      void this.lock.run(key, () => this.serve(key, group));
    });
  }

  close(): Promise<void> {
    return this.pool.end();
  }

  private async serve(key: string, group: Waiter[]): Promise<void> {
    try {
      const release = await this.acquire(key).finally(() => this.waiting.delete(key));
      await Promise.all(group.map(({ run }) => run()));
      await release();
    } catch (cause) {
      const error = new PerdureError("UNAVAILABLE", `Postgres is unavailable: ${messageOf(cause)}.`, { cause });
      for (const { reject } of group) reject(error);
    }
  }

  private async acquire(key: string): Promise<() => Promise<void>> {
    const client = await this.pool.connect();
    const send = (text: string, values?: string[]) =>
      client.query(text, values).catch((error) => {
        client.release(true);
        throw error;
      });
    await send(
      `begin; set local idle_in_transaction_session_timeout = ${HOLD_MS}; set local lock_timeout = ${WAIT_MS}`,
    );
    await send("select pg_advisory_xact_lock(hashtextextended($1, 0))", [key]);
    return () => send("commit").then(() => client.release());
  }
}
