import { EventStoreDBClient } from "@eventstore/db-client";
import { inject, onTestFinished } from "vitest";
import { sha256 } from "../../src/domain/core/digest.ts";
import { ownDouble } from "./event-server.ts";
import { eventsInTable, replaceInTable } from "./log-rows.ts";
import { eventStoreStores, postgresStores } from "./scratch.ts";

export const damagedStreams = async (api) =>
  (await api.query("{ damagedStreams { nodes { stream taskId revision problem } } }")).damagedStreams.nodes;

export const rebuild = async (api) => (await api.query("mutation { rebuild { damagedStreams } }")).rebuild;

/** Changes for `edit`. Each takes an event's hash, header and content. */
export const EDITS = {
  header: ({ header }) => ({ header: Buffer.from(String(header).replace('"at":"2', '"at":"1')) }),
  content: ({ content }) => ({ content: Buffer.concat([content, Buffer.from("!")]) }),
  /** Replaces fields of the header, under a hash that fits. */
  rehashed:
    (fields) =>
    ({ header }) => {
      const edited = Buffer.from(JSON.stringify({ ...JSON.parse(header), ...fields }));
      return { header: edited, hash: sha256(edited) };
    },
};

/**
 * Empty stores whose events can be changed in place. No real EventStoreDB allows that, so its log is always in a double.
 * `edit(stream, revision, change)` gives the function that repairs the event.
 */
export async function editableStores() {
  const double = inject("log") === "eventstore" ? await ownDouble() : undefined;
  const stores = await (double ? eventStoreStores({ EVENTSTORE_URL: double.url }) : postgresStores());
  const slotOf = double ? slotIn(double) : slotInPostgres(stores.DATABASE_URL);
  async function edit(stream, revision, change) {
    const { event, write } = await slotOf(stream, revision);
    await write({ ...event, ...change(event) });
    return () => write(event);
  }
  return { edit, stores };
}

const slotInPostgres = (url) => async (stream, revision) => {
  const write = async (event) => replaceInTable(url, stream, (await eventsInTable(url, stream)).with(revision, event));
  return { event: (await eventsInTable(url, stream))[revision], write };
};

const slotIn = (double) => (stream, revision) => {
  const record = double.streams.get(stream)[revision].response.getEvent().getEvent();
  const [hash, header, ...rest] = Buffer.from(record.getData_asU8()).toString("latin1").split("\n");
  const content = rest.length > 0 ? Buffer.from(rest.join("\n"), "latin1") : null;
  const write = (event) => {
    const lines = [event.hash, event.header, event.content].flatMap((line) => line?.toString("latin1") ?? []);
    record.setData(new Uint8Array(Buffer.from(lines.join("\n"), "latin1")));
  };
  return { event: { hash, header: Buffer.from(header, "latin1"), content }, write };
};

/** What an operator can do to a stream with the official client, on a real server or the double. */
export function eventStoreOperator({ EVENTSTORE_URL: url, EVENTSTORE_NAMESPACE: namespace }) {
  const client = EventStoreDBClient.connectionString(url);
  // The double has no batch append.
  client.supports = async () => false;
  onTestFinished(() => client.dispose());
  const name = (stream) => (namespace ? `${namespace}.${stream}` : stream);
  return {
    truncate: (stream, truncateBefore) => client.setStreamMetadata(name(stream), { truncateBefore }),
    softDelete: (stream) => client.deleteStream(name(stream)),
    tombstone: (stream) => client.tombstoneStream(name(stream)),
  };
}
