import pg from "pg";
import { messageOf, PerdureError } from "../../../domain/core/errors.ts";
import { MAX_TIMER_MS } from "../../../runtime/core/clock.ts";
import type { QueryOptions, Sql } from "../../../runtime/core/sql.ts";
import { hasErrorCode } from "../../core/setup-error.ts";
import { type Address, parseAddress, unusable } from "./address.ts";
import { ConfiguredQuery, type Statement } from "./configured-query.ts";
import { DURABLE_COMMITS } from "./durability.ts";
import { isBehindPooler } from "./pooler.ts";

const DEFAULT_POOL_SIZE = 10;

/** A lost connection. PgBouncer gives every error of its own such a state, 08P01. */
const CONNECTION_STATES = /^08/;
/** Also a server that is stopping, starting or full, a standby, a lock or a deadlock: all are transient. */
const TRANSIENT_STATES = /^(08|53|57|40P01|55P03|25006)/;

const DEADLOCK = "40P01";
const DEADLOCK_RETRIES = 3;

/** A full disk, a failing one, and a database that is read-only, as hosted ones become when they are full. */
const CANNOT_WRITE = ["53100", "58030", "25006"];

/** The values are SQL. */
type Settings = Record<string, string>;

/** Every statement here is short and has an index. On a table that has just grown, the planner would think otherwise. */
const SETTINGS: Settings = { jit: "'off'", random_page_cost: "'1.1'", ...DURABLE_COMMITS };
const READ_ONLY: Settings = { default_transaction_read_only: "'on'", transaction_read_only: "'on'" };
/** A bitmap scan cannot stop at the first row that matches. */
const BY_INDEX: Settings = { enable_seqscan: "'off'", enable_bitmapscan: "'off'" };
const PLANNED_ONCE: Settings = { plan_cache_mode: "'force_generic_plan'" };

function setting(settings: Settings, scope: "session" | "transaction"): string {
  const isLocal = scope === "transaction";
  return `select ${Object.entries(settings).map(([name, value]) => `set_config('${name}', ${value}, ${isLocal})`)}`;
}

interface ConnectOptions {
  /** Where the user wrote the address. */
  setting?: string;
  poolSize?: number;
  /** The server itself, where the other address may be a pooler's. */
  directUrl?: string;
  /** Makes the server refuse any `query` that writes. */
  isReadOnly?: boolean;
}

/** Only a `sessionClient` may keep state in its session, since every other connection may be a pooler's. */
export class Database implements Sql {
  /** The latest write that the server could not make, with its `performance.now()`. */
  refusedWrite: { message: string; at: number } | undefined;
  private isPooled = false;
  private isAnswering = true;
  private readonly pool: pg.Pool;

  private constructor(
    private readonly address: Address,
    readonly sessionAddress: Address,
    poolSize: number,
    private readonly settings: Settings,
  ) {
    this.pool = new pg.Pool({ ...address.config, max: poolSize, onConnect: (client) => this.setUp(client) });
    // An idle connection that breaks is replaced on the next query, which reports the outage if there is one.
    this.pool.on("error", () => {});
  }

  static async connect(url: string, options: ConnectOptions = {}): Promise<Database> {
    const { setting = "DATABASE_URL", poolSize = DEFAULT_POOL_SIZE, directUrl } = options;
    const address = parseAddress(url, setting);
    const database = new Database(
      address,
      directUrl ? parseAddress(directUrl, "DATABASE_DIRECT_URL") : address,
      poolSize,
      options.isReadOnly ? { ...SETTINGS, ...READ_ONLY } : SETTINGS,
    );
    try {
      const { rows } = await database.pool.query("show server_encoding");
      if (rows[0].server_encoding !== "UTF8") throw new Error(`its encoding is ${rows[0].server_encoding}, not UTF8`);
      return database;
    } catch (error) {
      await database.close();
      throw unusable(address, error, `Check ${setting}, or leave it out to use the embedded server.`);
    }
  }

  /** The server's address, without the credentials. */
  get label(): string {
    return this.address.label;
  }

  /** Whether queries and sessions take different ways to the server. */
  get hasDirectAddress(): boolean {
    return this.sessionAddress !== this.address;
  }

  /** Whether sessions are known to reach the server with no pooler between. */
  get isDirect(): boolean {
    return !this.isPooled && !this.hasDirectAddress;
  }

  /** Whether the latest query got no answer from the server, by a way that sessions do not take. */
  get hasLostPooler(): boolean {
    return this.hasDirectAddress && !this.isAnswering;
  }

  /** It asks on each connection, since an address can come to name a pooler while the process runs. */
  private async setUp(client: pg.ClientBase): Promise<void> {
    if (!this.isPooled && (await isBehindPooler(client))) this.isPooled = true;
    if (!this.isPooled) await client.query(setting(this.settings, "session"));
  }

  async query<Row>(text: string, values?: unknown[], options: QueryOptions = {}): Promise<Row[]> {
    try {
      const { rows = [] } = await this.retryingDeadlocks(text, values, options);
      this.isAnswering = true;
      return rows;
    } catch (error) {
      const isAnswer = error instanceof pg.DatabaseError;
      if (isAnswer && hasErrorCode(error, CANNOT_WRITE))
        this.refusedWrite = { message: error.message, at: performance.now() };
      if (isAnswer ? !hasErrorCode(error, TRANSIENT_STATES) : error instanceof TypeError) throw error;
      this.isAnswering = isAnswer && !hasErrorCode(error, CONNECTION_STATES);
      throw new PerdureError("UNAVAILABLE", `Postgres is unavailable: ${messageOf(error)}.`, { cause: error });
    }
  }

  /** A rebuild's swap can deadlock with any statement on two read models. The loser is undone whole, so it can run again. */
  private async retryingDeadlocks(text: string, values: unknown[] | undefined, options: QueryOptions) {
    for (let retries = DEADLOCK_RETRIES; ; retries--) {
      try {
        return await this.pool.query(this.statementOf(text, values, options));
      } catch (error) {
        if (!(error instanceof pg.DatabaseError && error.code === DEADLOCK) || retries === 0) throw error;
      }
    }
  }

  /** Behind a pooler the next statement may get another session, so each has its own settings and none has a name. */
  private statementOf(text: string, values: unknown[] | undefined, { slow, byIndex, name }: QueryOptions): Statement {
    const { isPooled } = this;
    const statement = { text, values, name: isPooled ? undefined : name, ...(slow && { query_timeout: MAX_TIMER_MS }) };
    if (!isPooled && !byIndex) return statement;
    const settings = { ...(isPooled && this.settings), ...(byIndex && BY_INDEX), ...(byIndex && name && PLANNED_ONCE) };
    return new ConfiguredQuery(statement, setting(settings, "transaction"));
  }

  /** On a connection of its own, with no time limit. */
  async inTransaction<T>(mode: string, work: (client: pg.Client) => Promise<T>): Promise<T> {
    const client = this.client(undefined);
    try {
      await client.connect();
      await client.query(`begin ${mode}; ${setting(DURABLE_COMMITS, "transaction")}`);
      const result = await work(client);
      await client.query("commit");
      return result;
    } finally {
      await client.end();
    }
  }

  /** A connection outside the pool, for a transaction. The caller connects and ends it. */
  client(queryTimeoutMs: number | undefined): pg.Client {
    return clientAt(this.address, queryTimeoutMs);
  }

  /** A connection for state that belongs to a session. The caller connects and ends it. */
  sessionClient(queryTimeoutMs: number): pg.Client {
    return clientAt(this.sessionAddress, queryTimeoutMs);
  }

  /** For transactions that stay open while other queries run, and so must not use up the pool. The caller ends it. */
  separatePool(max: number, timeoutMs: number): pg.Pool {
    const timeouts = { query_timeout: timeoutMs, connectionTimeoutMillis: timeoutMs };
    const pool = new pg.Pool({ ...this.address.config, ...timeouts, max });
    return pool.on("connect", (client) => client.on("error", () => {})).on("error", () => {});
  }

  close(): Promise<void> {
    return this.pool.end();
  }
}

function clientAt({ config }: Address, queryTimeoutMs: number | undefined): pg.Client {
  return new pg.Client({ ...config, query_timeout: queryTimeoutMs }).on("error", () => {});
}
