import { hasCode } from "../../../domain/core/errors.ts";
import type { EventBytes } from "../../../domain/log/envelope.ts";
import type { Sql } from "../../../runtime/core/sql.ts";
import { errorCode } from "../../core/setup-error.ts";
import { idAndHashOf, PARTS_MAX_BYTES, packHeaders, rowsOf, writeHex } from "./append-row.ts";

interface Append {
  stream: string;
  expectedRevision: number;
  events: EventBytes[];
  bytes: number;
}

interface Waiting extends Append {
  resolve(position: string | null): void;
  reject(error: unknown): void;
}

const BATCH_MAX_BYTES = 4 * 1024 * 1024;
/** What an event may add to a batch besides its own bytes: its parts, and a row with the longest name of a stream. */
const ROW_MAX_BYTES = PARTS_MAX_BYTES + 256;
/** The writers of a batch all go on in one turn of the event loop. A short turn lets the read models keep up with them. */
const BATCH_MAX_APPENDS = 64;
const UNSPLIT_APPENDS = 8;
const LOCK_TIMED_OUT = "55P03";

/** A client that froze in mid-message can hold the log's lock past every timeout. */
const EVICT_STUCK_WRITER = `
  select pg_terminate_backend(pid) from pg_locks join pg_stat_activity using (pid)
  where locktype = 'advisory' and granted and classid = perdure_log.lock_class()::oid
    and datname = current_database() and xact_start < now() - interval '2 seconds' and wait_event_type = 'Client'`;

/** Appends at once when idle. While a commit is in flight, those that arrive share the next. */
export class GroupCommit {
  private readonly waiting: Waiting[] = [];
  private busy = false;

  constructor(private readonly sql: Sql) {}

  /** Gives the position of the last event, or null on a conflict. */
  submit({ stream, expectedRevision, events, bytes }: Append): Promise<string | null> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ stream, expectedRevision, events, bytes, resolve, reject });
      if (!this.busy) void this.drain();
    });
  }

  private async drain(): Promise<void> {
    this.busy = true;
    for (let last = 0; this.waiting.length > 0; ) {
      // The writers of one batch work while the next commits, so two batches of a size keep both sides busy.
      const most = Math.min(BATCH_MAX_APPENDS, Math.max(UNSPLIT_APPENDS, (last + this.waiting.length) / 2));
      let bytes = 0;
      const streams = new Set<string>();
      const overflow = this.waiting.findIndex((append, index) => {
        bytes += append.bytes;
        return index >= most || bytes > BATCH_MAX_BYTES || streams.size === streams.add(append.stream).size;
      });
      last = overflow < 0 ? this.waiting.length : Math.max(overflow, 1);
      await this.commit(this.waiting.splice(0, last));
    }
    this.busy = false;
  }

  private async commit(batch: Waiting[]): Promise<void> {
    try {
      const positions = await this.store(batch);
      for (const [index, append] of batch.entries()) append.resolve(positions[index] ?? null);
    } catch (error) {
      if (error instanceof Error && errorCode(error.cause) === LOCK_TIMED_OUT) {
        await this.sql.query(EVICT_STUCK_WRITER).catch(() => {});
      }
      if (batch.length === 1 || hasCode(error, "UNAVAILABLE")) {
        for (const append of batch) append.reject(error);
      } else {
        // One bad append fails its whole batch, so each is tried alone.
        for (const append of batch) await this.commit([append]);
      }
    }
  }

  private async store(batch: Append[]): Promise<(string | null)[]> {
    const layout: number[] = [];
    const bytes = Buffer.allocUnsafe(
      batch.reduce((sum, { bytes, events }) => sum + bytes + events.length * ROW_MAX_BYTES, 0),
    );
    let size = 0;
    const lastRows = batch.map(({ stream, expectedRevision, events: all }) => {
      let before = expectedRevision;
      for (const [number, events] of rowsOf(all).entries()) {
        const start = size;
        for (const last of events.slice(-1)) size = writeHex(bytes, size, idAndHashOf(last), 48);
        size += bytes.write(stream, size, "latin1");
        const headersAt = size + bytes.write(events.map(({ type }) => type).join(), size);
        const contentAt = packHeaders(stream, before + 1, events, bytes, headersAt);
        layout.push(number, before, events.length, start + 1, stream.length, headersAt - size, contentAt - headersAt);
        size = contentAt;
        for (const { content } of events) size += content?.copy(bytes, size) ?? 0;
        layout.push(size - contentAt);
        before += events.length;
      }
      return layout.length / 8 - 1;
    });
    const [row] = await this.sql.query<{ positions: (string | null)[] }>(
      "select perdure_log.append($1, $2) as positions",
      [`{${layout}}`, bytes.subarray(0, size)],
      { name: "append" },
    );
    return lastRows.map((index) => row?.positions[index] ?? null);
  }
}
