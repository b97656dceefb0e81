import { randomBytes } from "node:crypto";
import {
  AccessDeniedError,
  type AppendExpectedRevision,
  type EventData,
  jsonEvent,
  NO_STREAM,
  WrongExpectedVersionError,
} from "@eventstore/db-client";
import { z } from "zod";
import { SYSTEM_CLOCK } from "../../../runtime/core/clock.ts";
import { retryWhileUnavailable } from "../../../runtime/core/retry.ts";
import type { Position } from "../../../runtime/log/event-store.ts";
import { SetupError } from "../../core/setup-error.ts";
import { type Connection, causeOf } from "./connection.ts";
import { readRecords } from "./reads.ts";
import { offsetsOf, positionOf, type Recorded } from "./records.ts";

export interface Identity {
  logId: string;
  /** Of the event that holds the id. Every event of the log comes after it. */
  position: Position;
}

const START_DEADLINE_MS = 3000;

/** Reads the log's id from its own stream, writing it on first use. Also proves that the credentials reach `$all`. */
export async function identify(connection: Connection, stream: string): Promise<Identity> {
  try {
    return await retryWhileUnavailable(SYSTEM_CLOCK, START_DEADLINE_MS, async () => {
      const identity = await readOrCreate(connection, stream);
      await readRecords(connection, (client) =>
        client.readAll({ fromPosition: offsetsOf(identity.position), maxCount: 1 }),
      );
      return identity;
    });
  } catch (error) {
    const cause = error instanceof Error && error.cause ? error.cause : error;
    const remedy =
      cause instanceof AccessDeniedError
        ? "Check the user and password; the user must be allowed to read $all."
        : "Check the address. An insecure server needs ?tls=false, and a private CA needs ?tlsCAFile=<path>.";
    throw new SetupError(`Cannot use EventStoreDB at ${connection.label}: ${causeOf(cause)}. ${remedy}`);
  }
}

const logCreated = z.object({ logId: z.string() });
const databaseBound = z.object({ database: z.string() });

async function readOrCreate(connection: Connection, stream: string): Promise<Identity> {
  let [record] = await identityRecords(connection, stream);
  if (!record) {
    const created = jsonEvent({ type: "LogCreated", data: { logId: randomBytes(6).toString("hex") } });
    await appendOnce(connection, stream, created, NO_STREAM);
    [record] = await identityRecords(connection, stream);
  }
  const logId = logCreated.safeParse(record?.data).data?.logId;
  if (!record || logId === undefined) throw new Error(`the stream ${stream} does not hold a log's id`);
  return { logId, position: positionOf(record) };
}

/** The id of the Postgres database that holds this log's keys and leases, if one has been bound. */
export async function boundDatabase(connection: Connection, stream: string): Promise<string | undefined> {
  return databaseBound.safeParse((await identityRecords(connection, stream)).at(-1)?.data).data?.database;
}

/** Of two that bind at once, one wins, so the caller reads the binding again. */
export async function bindDatabase(connection: Connection, stream: string, database: string): Promise<void> {
  const expectedRevision = BigInt((await identityRecords(connection, stream)).length - 1);
  await appendOnce(connection, stream, jsonEvent({ type: "DatabaseBound", data: { database } }), expectedRevision);
}

function identityRecords(connection: Connection, stream: string): Promise<Recorded[]> {
  return readRecords(connection, (client) => client.readStream(stream, { maxCount: 10_000, requiresLeader: true }));
}

async function appendOnce(
  connection: Connection,
  stream: string,
  event: EventData,
  expectedRevision: AppendExpectedRevision,
) {
  await connection
    .call((client) => client.appendToStream(stream, event, { expectedRevision }))
    .catch((error) => (error instanceof WrongExpectedVersionError ? undefined : Promise.reject(error)));
}
