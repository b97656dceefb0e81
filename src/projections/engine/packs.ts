/**
 * The rows of archived streams are kept in packs, in a table beside their own. A pack holds rows of one stream, with each
 * column as one array, which Postgres compresses. This file makes packs, and gives their rows back.
 */
import { sha256 } from "../../domain/core/digest.ts";
import { cleanText, LIVE_SCHEMA, type Packing, type Projection } from "./projection.ts";

/** A query unpacks a whole pack to get one row of it. */
const PACK_ROWS = 128;

/** Its column `place` orders its rows. */
export type Packed = Projection & Required<Pick<Projection, "packing" | "streamOf">>;

export const isPacked = (projection: Projection): projection is Packed =>
  projection.packing !== undefined && projection.streamOf !== undefined;

export const packsOf = ({ name }: Pick<Projection, "name">): string => `${name}_packs`;

/** The names of a projection's tables. */
export const tablesOf = (projection: Projection): string[] =>
  isPacked(projection) ? [projection.name, packsOf(projection)] : [projection.name];

const columnsOf = ({ columns }: Projection) => [...Object.keys(columns), "tenant"];
const sharedOf = ({ packing }: Packed) => ["stream", "tenant", ...packing.shared];
const arraysOf = (projection: Packed) => columnsOf(projection).filter((name) => !sharedOf(projection).includes(name));
const typeOf = ({ columns }: Projection, name: string) => (columns[name] ?? "text").replace(" not null", "");
/** Postgres has no array of arrays, so each is packed as its text. */
const isList = (projection: Projection, name: string) => typeOf(projection, name).endsWith("[]");

/** Places as numbers in the same order, since only ranges of numbers have an index that finds those which overlap. */
export const spanOf = (least: string, greatest: string): string =>
  `numrange(${[least, greatest].map((place) => `('0.' || split_part(${place}, '.', 1))::numeric`)}, '[]')`;
export const SPAN = spanOf("place_min", "place_max");

const keyInSql = (text: string) =>
  `('x' || encode(substr(sha256(convert_to(${text}, 'UTF8')), 1, 4), 'hex'))::bit(32)::int`;
const keyOf = (text: string) => Number.parseInt(sha256(cleanText(text)).slice(0, 8), 16) | 0;

/** Keys that are just columns. */
export const keysOf = (...columns: string[]): Packing["keys"] =>
  Object.fromEntries(columns.map((name) => [name, name]));

/** Whether a pack may have a row whose key of that name is one of these. Only their digests are written into the SQL. */
export function hasKey(name: string, values: readonly string[] | string | undefined): string | undefined {
  return values === undefined ? undefined : `keys && '{${[values].flat().map((value) => keyOf(`${name}=${value}`))}}'`;
}

/** `archived` is the position of the event that had the pack made. */
export function packsDefinition(schema: string, projection: Packed): string {
  const table = `${schema}.${packsOf(projection)}`;
  const { time, keys, indexes = [] } = projection.packing;
  const arrayType = (name: string) =>
    isList(projection, name) ? "text[]" : typeOf(projection, name).replace(/^\w+/, "$&[]");
  // Bytes would not compress, and would leave pages half empty. All else stays in the row, compressed.
  const storage = (name: string) => (typeOf(projection, name) === "bytea" ? "external" : "main");
  const stored = ["place_min", "place_max", "archived", "keys", ...sharedOf(projection), ...arraysOf(projection)];
  const allIndexes = [
    "(place_max)",
    `using gist (${SPAN})`,
    "using hash (stream)",
    ...["place_min", "place_max"].map((end) => `(tenant, ${end}) where tenant is not null`),
    ...(time ? ["(time_max)"] : []),
    ...(Object.keys(keys).length > 0 ? ["using gin (keys) with (fastupdate = off)"] : []),
    ...indexes,
  ];
  return `create table ${table} (
      time_min timestamptz, time_max timestamptz, place_min text collate "C" primary key, place_max text collate "C",
      archived text collate "C", ${sharedOf(projection).map((name) => `${name} ${typeOf(projection, name)}`)}, keys int[],
      ${arraysOf(projection).map((name) => `${name} ${arrayType(name)}`)}
    ) with (toast_tuple_target = 128);
    alter table ${table} ${stored.map((name) => `alter ${name} set storage ${storage(name)}`)};
    ${allIndexes.map((index) => `create index on ${table} ${index};`).join("\n")}`;
}

/** The clauses of a `with` that move the rows which meet a condition into packs. `archived` is a position, in SQL. */
export function packingClauses(schema: string, projection: Packed, where: string, archived: string): string {
  const { time, keys, only = "true" } = projection.packing;
  const [key] = columnsOf(projection);
  const [, ...shared] = sharedOf(projection);
  const order = `order by ${[...new Set(["place", key])]}`;
  const array = (name: string) =>
    `case when count(${name}) > 0 then array_agg(${name}${isList(projection, name) ? "::text" : ""} ${order}) end as ${name}`;
  const texts = Object.entries(keys).map(
    ([name, value]) => `select '${name}=' || (${value}) as text from (${rowsOfPack(projection, value)}) unpacked`,
  );
  const digests = `array(select distinct ${keyInSql("text")} from (${texts.join(" union ")}) texts where text is not null order by 1)`;
  return `taken as (
      delete from ${schema}.${projection.name} where ${where} and ${only} returning *, ${projection.streamOf} as of_stream
    ), gathered as (
      select ${time ? `min(${time}) as time_min, max(${time}) as time_max,` : ""} min(place) as place_min, max(place) as place_max,
        of_stream as stream, ${shared}, ${arraysOf(projection).map(array)}
      from (select *, (row_number() over (partition by of_stream, ${shared} ${order}) - 1) / ${PACK_ROWS} as part from taken) numbered
      group by of_stream, ${shared}, part
    ), packed as (
      insert into ${schema}.${packsOf(projection)}
      select ${time ? "time_min, time_max" : "null, null"}, place_min, place_max, ${archived}, ${sharedOf(projection)},
        ${texts.length > 0 ? digests : "null"}, ${arraysOf(projection)}
      from gathered pack
    )`;
}

/** The statement that makes ordinary rows again of the packs which meet a condition. */
export function unpacking(schema: string, projection: Packed, where: string): string {
  return `with taken as (delete from ${schema}.${packsOf(projection)} where ${where} returning *)
    insert into ${schema}.${projection.name} select unpacked.* from taken pack, lateral (${rowsOfPack(projection)}) unpacked`;
}

/** Each column costs its own unpacking, so a query gets only those that its text names. With no text, it gets all. */
export function columnsNamedIn(projection: Projection, text?: string): string[] {
  const words = text === undefined ? undefined : new Set(["place", ...(text.match(/\w+/g) ?? [])]);
  return columnsOf(projection).filter((name) => words?.has(name) ?? true);
}

/** A column's value in the pack that is called `pack`. `element` takes it from its array. */
export function columnOfPack(projection: Packed, name: string, element: (array: string) => string): string {
  if (sharedOf(projection).includes(name)) return `pack.${name}`;
  return `${element(`pack.${name}`)}${isList(projection, name) ? `::${typeOf(projection, name)}` : ""} as ${name}`;
}

/** An array that would hold only nulls is null, and is filled up beside the others. */
function rowsOfPack(projection: Packed, usedBy?: string): string {
  return `select ${columnsNamedIn(projection, usedBy).map((name) => columnOfPack(projection, name, (array) => `unnest(${array})`))}`;
}

interface PackQuery {
  /** Which packs to unpack, in SQL. */
  packs?: string;
  /** All of the SQL that uses the rows. */
  usedBy?: string;
  schema?: string;
}

/** A subquery that gives the rows in packs. */
export function packedRows(projection: Packed, { packs = "true", usedBy, schema = LIVE_SCHEMA }: PackQuery): string {
  return `(${rowsOfPack(projection, usedBy)} from ${schema}.${packsOf(projection)} pack where ${packs})`;
}

/** A subquery that gives a table's rows, packed or not. It does not apply `packs` to the rows themselves. */
export function allRows(projection: Projection, query: PackQuery): string {
  const ordinary = `select ${columnsNamedIn(projection, query.usedBy)} from ${query.schema ?? LIVE_SCHEMA}.${projection.name}`;
  return isPacked(projection) ? `(${ordinary} union all ${packedRows(projection, query)})` : `(${ordinary})`;
}
