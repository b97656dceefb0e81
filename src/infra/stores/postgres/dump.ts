import type pg from "pg";
import { z } from "zod";
import { parseJson, sameJson } from "../../../domain/core/json.ts";
import { SetupError } from "../../core/setup-error.ts";
import type { Database } from "./database.ts";
import { migrate } from "./migrate.ts";
import { MIGRATIONS } from "./migrations.ts";
import { DEPLOYMENT } from "./owner-rows.ts";
import { DECLARE_RESTORED } from "./restores.ts";

/** A backup is JSON Lines: a heading, batches of rows, and a last line that counts them. */

const PROOF_TABLE = "perdure_keys.master";

/** A database has one of these. Release 0.1.0 had a row for each event. */
const LOG_TABLES = ["perdure_log.appends", "perdure_log.events"];

/** In the order that their references need, after what a restore checks first. Read models and leases are made anew. */
const TABLES = [
  PROOF_TABLE,
  "perdure_log.identity",
  ...LOG_TABLES,
  "perdure_keys.subjects",
  "perdure_keys.items",
  "perdure_keys.signing",
  "perdure_keys.credentials",
  "perdure_ops.bookmarks",
  "perdure_ops.embeddings",
  "perdure_files.holdings",
  "perdure_files.chunks",
  ...["state", "segments", "pieces", "needs", "disposals", "candidates"].map((name) => `perdure_ops.archive_${name}`),
];
const ROWS_FOR_A_LINE = 100;

export const headingSchema = z.object({
  backup: z.literal(1),
  migrations: z.int(),
  at: z.string(),
  /** Only release 0.1.0 wrote it. */
  masterKey: z.string().optional(),
  /** Whether the master key was kept in the data folder. */
  keyInFolder: z.boolean().optional(),
});
export type BackupHeading = z.infer<typeof headingSchema>;

const batchSchema = z.object({ table: z.enum(TABLES), rows: z.array(z.unknown()) });
const countsSchema = z.object({ counts: z.record(z.string(), z.number()) });
const proofSchema = z.object({ rows: z.array(z.object({ proof: z.string() })) });

/** One snapshot, so servers may go on running. Gives the number of events. */
export function dumpTables(
  database: Database,
  keyInFolder: boolean,
  write: (line: string) => Promise<void>,
): Promise<number> {
  return database.inTransaction("isolation level repeatable read read only", async (client) => {
    const {
      rows: [applied],
    } = await client.query("select max(number) as migrations, now() as at from perdure_ops.migrations");
    await write(JSON.stringify({ backup: 1, ...applied, keyInFolder }));
    const counts: Record<string, number> = {};
    for (const table of await presentTables(client)) {
      await client.query(`declare copied cursor for select to_json(t)::text as row from ${table} t`);
      for (let more = true; more; ) {
        const { rows } = await client.query(`fetch ${ROWS_FOR_A_LINE} from copied`);
        await write(`{"table":"${table}","rows":[${rows.map(({ row }) => row)}]}`);
        counts[table] = (counts[table] ?? 0) + rows.length;
        more = rows.length === ROWS_FOR_A_LINE;
      }
      await client.query("close copied");
    }
    await write(JSON.stringify({ counts }));
    return countEvents(client);
  });
}

/** A database that an earlier release left lacks the later tables. */
async function presentTables(client: pg.ClientBase): Promise<string[]> {
  const { rows } = await client.query("select name from unnest($1::text[]) name where to_regclass(name) is not null", [
    TABLES,
  ]);
  return TABLES.filter((table) => rows.some(({ name }) => name === table));
}

async function countEvents(client: pg.ClientBase): Promise<number> {
  const hasAppends = (await presentTables(client)).includes("perdure_log.appends");
  const counted = hasAppends ? "sum(count) from perdure_log.appends" : "count(*) as sum from perdure_log.events";
  return Number((await client.query(`select ${counted}`)).rows[0].sum);
}

/** What a master key is checked against. A database that no server has started on has none. */
export async function proofIn(lines: AsyncIterable<string>): Promise<Buffer | undefined> {
  for await (const line of lines) {
    if (!line.startsWith(`{"table":"${PROOF_TABLE}"`)) continue;
    const proof = proofSchema.safeParse(parseJson(line)).data?.rows[0]?.proof;
    return proof === undefined ? undefined : Buffer.from(proof.replace("\\x", ""), "hex");
  }
}

/** Into a database that holds nothing, and all or nothing. Gives the number of events. */
export async function loadTables(
  database: Database,
  heading: BackupHeading,
  lines: AsyncIterable<string>,
): Promise<number> {
  if (heading.migrations > MIGRATIONS.length)
    throw new SetupError("The backup was made by a later release. Upgrade Perdure.");
  const [ops] = await database.query<{ isThere: boolean }>(
    `select to_regclass('perdure_ops.migrations') is not null as "isThere"`,
  );
  if (
    ops?.isThere &&
    (await database.query("select from perdure_ops.migrations where number > $1", [heading.migrations])).length > 0
  )
    throw new SetupError(
      `The database at ${database.label} has tables that are newer than the backup. Restore into a new data folder or an empty database.`,
    );
  await migrate(database, MIGRATIONS.slice(0, heading.migrations));
  return database.inTransaction("", async (client) => {
    const keys = await client.query("select from perdure_keys.subjects where lookup <> $1 limit 1", [DEPLOYMENT]);
    if (keys.rows.length > 0 || (await countEvents(client)) > 0) {
      throw new SetupError(
        `The database at ${database.label} is in use. Restore into a new data folder or an empty database.`,
      );
    }
    await client.query(`drop schema if exists perdure_read cascade; truncate ${await presentTables(client)} cascade`);
    const loaded: Record<string, number> = {};
    let expected: unknown;
    for await (const line of lines) {
      const value = parseJson(line);
      expected = countsSchema.safeParse(value).data?.counts;
      if (expected) continue;
      const batch = batchSchema.safeParse(value).data;
      if (!batch) throw new SetupError("The backup is damaged. Nothing was restored.");
      const { table, rows } = batch;
      await client.query(`insert into ${table} select * from json_populate_recordset(null::${table}, $1)`, [
        JSON.stringify(rows),
      ]);
      loaded[table] = (loaded[table] ?? 0) + rows.length;
    }
    if (!sameJson(expected, loaded)) throw new SetupError("The backup is not whole. Nothing was restored.");
    await client.query(DECLARE_RESTORED);
    return countEvents(client);
  });
}
