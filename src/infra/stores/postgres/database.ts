import pg from "pg";
import { messageOf, PerdureError } from "../../../domain/core/errors.ts";
import { MAX_TIMER_MS } from "../../../runtime/core/clock.ts";
import type { QueryOptions, Sql } from "../../../runtime/core/sql.ts";
import { hasErrorCode, SetupError } from "../../core/setup-error.ts";
import { DURABLE_COMMITS } from "./durability.ts";
import { certificateRemedy, withStrictSslMode } from "./tls.ts";

const DEFAULT_POOL_SIZE = 10;
const CONNECT_TIMEOUT_MS = 5000;
const QUERY_TIMEOUT_MS = 10_000;

/** Lost connections, a server that is stopping, starting or full, a standby, a lock or a deadlock: all are transient. */
const TRANSIENT_STATES = /^(08|53|57|40P01|55P03|25006)/;

const DEADLOCK = "40P01";
const DEADLOCK_RETRIES = 3;

/** A full disk, a failing one, and a database that is read-only, as hosted ones become when they are full. */
const CANNOT_WRITE = ["53100", "58030", "25006"];

/** Every statement here is short and has an index. On a table that has just grown, the planner would think otherwise. */
const SESSION_SETTINGS = `set jit = off; set random_page_cost = 1.1; ${DURABLE_COMMITS}`;

export class Database implements Sql {
  /** The server's address, without the credentials. */
  readonly label: string;
  /** The latest write that the server could not make, with its `performance.now()`. */
  refusedWrite: { message: string; at: number } | undefined;
  private readonly config: pg.ClientConfig;
  private readonly pool: pg.Pool;

  private constructor(url: string, poolSize: number) {
    this.config = {
      connectionString: withStrictSslMode(url),
      application_name: "perdure",
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      query_timeout: QUERY_TIMEOUT_MS,
      keepAlive: true,
    };
    const { host, port, database } = new pg.Client(this.config);
    this.label = `${host}:${port}/${database}`;
    this.pool = new pg.Pool({ ...this.config, max: poolSize, onConnect: (client) => client.query(SESSION_SETTINGS) });
    // An idle connection that breaks is replaced on the next query, which reports the outage if there is one.
    this.pool.on("error", () => {});
  }

  /** `setting` is where the user wrote the address. */
  static async connect(url: string, setting = "DATABASE_URL", poolSize = DEFAULT_POOL_SIZE): Promise<Database> {
    const usage = `${setting} must look like postgres://user:password@host:5432/database.`;
    if (!/^postgres(ql)?:\/\//.test(url)) throw new SetupError(usage);
    let database: Database;
    try {
      database = new Database(url, poolSize);
    } catch (error) {
      if (error instanceof Error && "path" in error)
        throw new SetupError(`Cannot read a file that ${setting} names: ${error.message}.`);
      throw new SetupError(`${usage} Percent-encode special characters in the password.`);
    }
    try {
      const { rows } = await database.pool.query("show server_encoding");
      if (rows[0].server_encoding !== "UTF8") throw new Error(`its encoding is ${rows[0].server_encoding}, not UTF8`);
      return database;
    } catch (error) {
      await database.close();
      const remedy =
        certificateRemedy(error, setting) ?? `Check ${setting}, or leave it out to use the embedded server.`;
      throw new SetupError(`Cannot use Postgres at ${database.label}: ${messageOf(error)}. ${remedy}`);
    }
  }

  async query<Row>(text: string, values?: unknown[], options?: QueryOptions): Promise<Row[]> {
    const statement = { text, values, name: options?.name, ...(options?.slow && { query_timeout: MAX_TIMER_MS }) };
    try {
      return (await this.retryingDeadlocks(statement)).rows ?? [];
    } catch (error) {
      if (error instanceof pg.DatabaseError && hasErrorCode(error, CANNOT_WRITE))
        this.refusedWrite = { message: error.message, at: performance.now() };
      const isTransient =
        error instanceof pg.DatabaseError ? hasErrorCode(error, TRANSIENT_STATES) : !(error instanceof TypeError);
      if (!isTransient) throw error;
      throw new PerdureError("UNAVAILABLE", `Postgres is unavailable: ${messageOf(error)}.`, { cause: error });
    }
  }

  /** A rebuild's swap can deadlock with any statement on two read models. The loser is undone whole, so it can run again. */
  private async retryingDeadlocks(statement: pg.QueryConfig, retries = DEADLOCK_RETRIES): Promise<pg.QueryResult> {
    try {
      return await this.pool.query(statement);
    } catch (error) {
      if (!(error instanceof pg.DatabaseError && error.code === DEADLOCK) || retries === 0) throw error;
      return this.retryingDeadlocks(statement, retries - 1);
    }
  }

  /** On a connection of its own, with no time limit. */
  async inTransaction<T>(mode: string, work: (client: pg.Client) => Promise<T>): Promise<T> {
    const client = this.client(undefined);
    try {
      await client.connect();
      await client.query(DURABLE_COMMITS);
      await client.query(`begin ${mode}`);
      const result = await work(client);
      await client.query("commit");
      return result;
    } finally {
      await client.end();
    }
  }

  /** A connection outside the pool, for state that belongs to a session. The caller connects and ends it. */
  client(queryTimeoutMs: number | undefined): pg.Client {
    return new pg.Client({ ...this.config, query_timeout: queryTimeoutMs }).on("error", () => {});
  }

  /** For connections that are held while other queries run, and so must not use up the pool. The caller ends it. */
  separatePool(max: number, timeoutMs: number): pg.Pool {
    const timeouts = { query_timeout: timeoutMs, connectionTimeoutMillis: timeoutMs };
    const pool = new pg.Pool({ ...this.config, ...timeouts, max });
    return pool.on("connect", (client) => client.on("error", () => {})).on("error", () => {});
  }

  close(): Promise<void> {
    return this.pool.end();
  }
}
