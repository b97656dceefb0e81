import { type EventStoreDBClient, StreamNotFoundError } from "@eventstore/db-client";
import type { Connection } from "./connection.ts";
import type { Recorded } from "./records.ts";

type Read = AsyncIterable<{ event?: Recorded | undefined }> & {
  cancel(): Promise<void>;
  destroy(): unknown;
  on(event: "error", listener: () => void): unknown;
};

export const RECORDS_PER_READ = 128;
/** A follower can be behind, and would answer "not found" for a stream that was just written. */
export const FROM_LEADER = { requiresLeader: true };

/** Reads the stream of that name on the server, from the server's revision. */
export function streamRecords(
  connection: Connection,
  name: string,
  from: number,
  maxCount: number,
  isLast?: (record: Recorded) => boolean,
): Promise<Recorded[]> {
  const options = { ...FROM_LEADER, fromRevision: BigInt(from), maxCount };
  return readRecords(connection, (client) => client.readStream(name, options), isLast);
}

/** One bounded read, which ends early at the record that `isLast` accepts. A stream that does not exist is empty. */
export function readRecords(
  connection: Connection,
  open: (client: EventStoreDBClient) => Read,
  isLast?: (record: Recorded) => boolean,
): Promise<Recorded[]> {
  return connection.call(async (client, signal, renew) => {
    const read = open(client);
    // Leaving the loop does not end the call, and an error that comes afterwards must not go unheard.
    const end = () => void read.cancel().catch(() => {});
    read.on("error", () => {});
    signal.addEventListener("abort", () => {
      end();
      read.destroy();
    });
    const records: Recorded[] = [];
    try {
      for await (const { event } of read) {
        // Otherwise a page of large events on a slow link would never arrive.
        renew();
        if (!event) continue;
        records.push(event);
        if (isLast?.(event)) {
          end();
          break;
        }
      }
    } catch (error) {
      end();
      if (!(error instanceof StreamNotFoundError)) throw error;
    }
    return records;
  });
}
