import { randomBytes } from "node:crypto";
import { AccessDeniedError, jsonEvent, NO_STREAM, WrongExpectedVersionError } from "@eventstore/db-client";
import { messageOf } from "../../domain/errors.ts";
import { outlast } from "../../runtime/async/outages.ts";
import type { Position } from "../../runtime/log/event-store.ts";
import { SetupError } from "../setup-error.ts";
import type { Connection } from "./connection.ts";
import { readRecords } from "./reads.ts";
import { offsetsOf, positionOf } from "./records.ts";

export interface Identity {
  logId: string;
  /** Of the event that holds the id. Every event of the log comes after it. */
  position: Position;
}

const START_PATIENCE_MS = 3000;

/** Reads the log's id from its own stream, writing it on first use. Also proves that the credentials reach `$all`. */
export async function identify(connection: Connection, stream: string): Promise<Identity> {
  try {
    return await outlast(START_PATIENCE_MS, async () => {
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
    throw new SetupError(
      `Cannot use EventStoreDB at ${connection.label}: ${messageOf(cause).replace(/[.\s]+$/, "")}. ${remedy}`,
    );
  }
}

async function readOrCreate(connection: Connection, stream: string): Promise<Identity> {
  const read = () =>
    readRecords(connection, (client) => client.readStream(stream, { maxCount: 1, requiresLeader: true }));
  let [record] = await read();
  if (!record) {
    const created = jsonEvent({ type: "LogCreated", data: { logId: randomBytes(6).toString("hex") } });
    await connection
      .call((client) => client.appendToStream(stream, created, { expectedRevision: NO_STREAM }))
      .catch((error) => (error instanceof WrongExpectedVersionError ? undefined : Promise.reject(error)));
    [record] = await read();
  }
  const { logId } = Object(record?.data);
  if (!record || typeof logId !== "string") throw new Error(`the stream ${stream} does not hold a log's id`);
  return { logId, position: positionOf(record) };
}
