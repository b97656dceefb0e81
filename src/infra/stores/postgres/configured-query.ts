import pg from "pg";

/** The members of the driver's query that its own cursors override too, and that its types leave out. */
interface DriverQuery extends pg.Submittable {
  text: string;
  query_timeout?: number;
  requiresPreparation(): boolean;
  prepare(connection: pg.Connection): void;
  handleRowDescription(message: unknown): void;
  handleDataRow(message: unknown): void;
  handleCommandComplete(message: unknown, connection: pg.Connection): void;
}
const DriverQuery = pg.Query as unknown as new (statement: pg.QueryConfig) => DriverQuery;

export type Statement = pg.QueryConfig & { query_timeout?: number };

/** Postgres takes `set transaction` only before any query. */
const OPENING = /^\s*(set transaction [^;]*;)?/i;

/**
 * A statement with settings that end with it. `settings` is a `select` of `set_config(…, true)`. Both go in one write
 * and one implicit transaction, so a pooler gives them one server connection, and no round trip is added.
 */
export class ConfiguredQuery extends DriverQuery {
  private isConfigured = false;

  constructor(
    statement: Statement,
    private readonly settings: string,
  ) {
    super(statement);
    this.query_timeout = statement.query_timeout;
    if (!this.requiresPreparation()) this.text = this.text.replace(OPENING, (opening) => `${opening}${settings};`);
  }

  override prepare(connection: pg.Connection): void {
    connection.parse({ name: "", text: this.settings, types: [] }, true);
    connection.bind({}, true);
    connection.execute({}, true);
    super.prepare(connection);
  }

  override handleRowDescription(message: unknown): void {
    if (this.isConfigured) super.handleRowDescription(message);
  }

  override handleDataRow(message: unknown): void {
    if (this.isConfigured) super.handleDataRow(message);
  }

  override handleCommandComplete(message: unknown, connection: pg.Connection): void {
    if (this.isConfigured) super.handleCommandComplete(message, connection);
    this.isConfigured = true;
  }
}
