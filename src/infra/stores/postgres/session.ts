import type pg from "pg";
import { SYSTEM_CLOCK } from "../../../runtime/core/clock.ts";
import { Notifier, pause } from "../../../runtime/core/notifier.ts";
import type { Database } from "./database.ts";

interface SessionHooks {
  /** Runs on each new connection. */
  open(client: pg.Client): Promise<unknown>;
  /** Runs every `everyMs`. It is also the probe that finds a connection which has gone silent. */
  tick(client: pg.Client): Promise<unknown>;
  everyMs: number;
}

const ANSWER_TIMEOUT_MS = 3000;
const RECONNECT_MS = 200;

/** One connection, kept open through outages, for a lock or a `LISTEN`. */
export class Session {
  private readonly stopping = new AbortController();
  private running: Promise<void> | undefined;

  private constructor(
    private readonly database: Database,
    private readonly hooks: SessionHooks,
  ) {}

  /** Fails if the first connection does. */
  static async open(database: Database, hooks: SessionHooks): Promise<Session> {
    const session = new Session(database, hooks);
    session.running = session.keep(await session.connect());
    return session;
  }

  async close(): Promise<void> {
    this.stopping.abort();
    await this.running;
  }

  private async connect(): Promise<pg.Client> {
    const client = this.database.sessionClient(ANSWER_TIMEOUT_MS);
    try {
      await client.connect();
      await this.hooks.open(client);
      return client;
    } catch (error) {
      await hangUp(client);
      throw error;
    }
  }

  private async keep(first: pg.Client): Promise<void> {
    const { signal } = this.stopping;
    await this.serve(first);
    while (!signal.aborted) {
      const client = await this.connect().catch(() => undefined);
      if (client) await this.serve(client);
      await pause(SYSTEM_CLOCK, RECONNECT_MS, signal);
    }
  }

  /** Returns when the connection has failed or the session is closed. */
  private async serve(client: pg.Client): Promise<void> {
    const { signal } = this.stopping;
    const broken = new Notifier(SYSTEM_CLOCK);
    client.on("error", broken.notify);
    let healthy = true;
    while (healthy) {
      await broken.wait(this.hooks.everyMs, signal);
      healthy =
        !signal.aborted &&
        (await this.hooks.tick(client).then(
          () => true,
          () => false,
        ));
    }
    await hangUp(client);
  }
}

/** A polite goodbye would wait for ever on a connection that has gone silent. */
async function hangUp(client: pg.Client): Promise<void> {
  const force = setTimeout(() => client.connection.stream.destroy(), 500);
  await client.end().catch(() => {});
  clearTimeout(force);
}
