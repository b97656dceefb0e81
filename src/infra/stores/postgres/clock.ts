import { type Clock, SYSTEM_CLOCK } from "../../../runtime/core/clock.ts";
import type { Sql } from "../../../runtime/core/sql.ts";
import type { Teardown } from "../../core/teardown.ts";

const SYNC_MS = 5000;

/** The database's time, which every process agrees on however its own clock is set. */
export async function databaseClock(sql: Sql, teardown: Teardown): Promise<Clock> {
  let offsetMs = 0;
  let synced = { wall: 0, steady: 0 };
  // Between two readings it runs on the steady clock, so setting the machine's time moves nothing.
  const now = () => Math.round(synced.wall + performance.now() - synced.steady + offsetMs);
  const sync = async () => {
    const sent = now();
    const [row] = await sql.query<{ ms: number }>(
      "select (extract(epoch from clock_timestamp()) * 1000)::float8 as ms",
    );
    const received = now();
    // It moves only as far as the reading proves that it must, since a slow answer says little.
    if (row) offsetMs += row.ms - Math.min(Math.max(row.ms, sent - 1), received + 1);
  };
  synced = { wall: Date.now(), steady: performance.now() };
  await sync();
  const timer = setInterval(() => sync().catch(() => {}), SYNC_MS).unref();
  teardown.add(() => clearInterval(timer));
  return { ...SYSTEM_CLOCK, now };
}
