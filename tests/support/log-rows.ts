import { eventsIn, PARTS_MAX_BYTES, packHeaders } from "../../src/infra/stores/postgres/append-row.ts";
import { sql, sqlEach } from "./sql.ts";

/** A stream's events, read from Postgres with SQL. */
export async function eventsInTable(url, stream) {
  const select = "select *, encode(hash, 'hex') as hash from perdure_log.appends where stream = $1 order by revision";
  return (await sql(url, select, [stream])).flatMap(eventsIn);
}

/** Puts these events in the place of a stream's, a row for each, as someone who can write to Postgres might. */
export function replaceInTable(url, stream, events) {
  const insert = (event) => {
    const { position, id, revision, type, hash, header, content } = event;
    const headers = Buffer.alloc(header.length + PARTS_MAX_BYTES);
    const packed = headers.subarray(0, packHeaders(stream, revision, [event], headers, 0));
    return {
      text: "insert into perdure_log.appends values ($1, $2, $3, $4, $5, $6, $7, $8)",
      values: [position, id, revision, stream, type, Buffer.from(hash, "hex"), packed, content],
    };
  };
  const remove = { text: "delete from perdure_log.appends where stream = $1", values: [stream] };
  return sqlEach(url, ["begin", remove, ...events.map(insert), "commit"]);
}

export async function removeFromTable(url, stream, isRemoved) {
  await replaceInTable(
    url,
    stream,
    (await eventsInTable(url, stream)).filter((event) => !isRemoved(event)),
  );
}
