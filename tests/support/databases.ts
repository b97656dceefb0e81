import { randomBytes } from "node:crypto";
import pg from "pg";
import { inject, onTestFinished } from "vitest";
import { PROJECTIONS } from "../../src/app/features.ts";
import { Database } from "../../src/infra/stores/postgres/database.ts";
import { databaseId } from "../../src/infra/stores/postgres/event-store.ts";
import { migrate } from "../../src/infra/stores/postgres/migrate.ts";
import { Tables } from "../../src/projections/engine/tables.ts";
import { sql } from "./sql.ts";

/** Nothing vacuums, so a database grows with each test that it serves. */
const MAX_USES = 30;

const CATALOGS = ["namespace", "class", "attribute", "constraint", "proc", "trigger"];
/** Changes with any definition or setting in the database. */
const DEFINITIONS = `select ${CATALOGS.map((name) => `(select sum(xmin::text::bigint) from pg_${name})`).join(" || ' ' || ")}
  || (select count(*) from pg_db_role_setting, pg_database d where setdatabase = d.oid and datname = current_database())
  as definitions`;

const idle = { postgres: [], eventstore: [] };
const templates = {};
let server = null;

const randomId = () => randomBytes(6).toString("hex");
const urlOf = (name) => Object.assign(new URL(inject("postgresUrl")), { pathname: name }).href;

function onServer(text) {
  server ??= new pg.Pool({ connectionString: inject("postgresUrl"), allowExitOnIdle: true });
  return server.query(text);
}

async function create(template = "template1") {
  const name = `test_${randomId()}`;
  await onServer(`create database ${name} template ${template}`);
  return name;
}

const drop = (name) => onServer(`drop database if exists ${name} with (force)`);

/** A database with nothing in it, for a test of what sets one up. */
export async function scratchDatabase() {
  const name = await create();
  onTestFinished(() => drop(name).then(() => {}));
  return urlOf(name);
}

/**
 * A database with the product's tables and no data, for a log in that store. Making the tables costs more than most
 * tests do, so a database serves one test after another until one changes more than its rows.
 */
export async function migratedDatabase(log) {
  const database = (await reuse(idle[log].shift())) ?? (await copy(log));
  onTestFinished(async () => {
    await onServer(`select pg_terminate_backend(pid) from pg_stat_activity where datname = '${database.name}'`);
    idle[log].push(database);
  });
  return urlOf(database.name);
}

/** A copy of a database that no test is given, with an id of its own. */
async function copy(log) {
  templates[log] ??= prepare(log);
  const template = await templates[log];
  return reuse({ ...template, name: await create(template.name) });
}

async function prepare(log) {
  const name = await create();
  const database = await Database.connect(urlOf(name));
  try {
    await migrate(database);
    const id = await databaseId(database);
    // Read models name their log, and a log in EventStoreDB gets its id only when it is first opened.
    if (log === "postgres") await Tables.live(database, id).open(PROJECTIONS);
    const first = log === "postgres" ? "" : "drop schema if exists perdure_read cascade;";
    const [{ definitions }] = await database.query(DEFINITIONS);
    return { name, id, definitions, reset: first + (await resetScript(database)), uses: 0 };
  } finally {
    await database.close();
  }
}

/** Statements that put every table's rows back as they are now. */
async function resetScript(database) {
  const tables = await database.query(
    "select schemaname || '.' || tablename as table from pg_tables where schemaname like 'perdure%'",
  );
  const statements = tables.map(({ table }) => `delete from ${table};`);
  const seeds = await database.query(
    tables
      .map(({ table }) => `select '${table}' as table, json_agg(t)::text as rows from ${table} t`)
      .join(" union all "),
  );
  for (const { table, rows } of seeds.filter(({ rows }) => rows))
    statements.push(`insert into ${table} select * from json_populate_recordset(null::${table}, $$${rows}$$);`);
  return statements.join("");
}

/** Gives it a new name and id, so that nothing which an earlier test left running can reach it. */
async function reuse(used) {
  if (!used) return undefined;
  let { name } = used;
  if (used.uses < MAX_USES) {
    name = `test_${randomId()}`;
    const script = `${used.reset.replaceAll(used.id, randomId())} ${DEFINITIONS}`;
    await onServer(`alter database ${used.name} rename to ${name}`);
    // It fails if the last test has dropped or altered a table.
    const [found] = await sql(urlOf(name), script).catch(() => []);
    if (found?.definitions === used.definitions) return { ...used, name, uses: used.uses + 1 };
  }
  await drop(name);
  return undefined;
}
