import { SYSTEM_CLOCK } from "../../runtime/core/clock.ts";
import { pause } from "../../runtime/core/notifier.ts";
import type { Client } from "../core/client.ts";
import { CommandFailure } from "../core/failure.ts";
import { TaskEventsDocument } from "../core/operations.ts";
import { printNotice } from "../core/output.ts";
import type { EventRecord } from "../core/records.ts";

export const ENDINGS = ["TaskCompleted", "TaskFailed", "TaskCancelled"];

const RECONNECT_MS = 500;

/** Yields each event of a task once and in order, even across restarts of the server. */
export async function* followEvents(
  client: Client,
  id: string,
  afterRevision = -1,
  signal?: AbortSignal,
): AsyncGenerator<EventRecord> {
  let after = afterRevision;
  let told = false;
  while (!signal?.aborted) {
    try {
      for await (const { taskEvents: event } of client.subscribe(TaskEventsDocument, { id, after }, signal)) {
        told = false;
        after = event.revision;
        yield event as EventRecord;
      }
    } catch (error) {
      if (!(error instanceof CommandFailure && error.code === "UNAVAILABLE")) throw error;
      if (!told) printNotice("The server is unavailable. The task is safe; waiting to follow it again.");
      told = true;
    }
    await pause(SYSTEM_CLOCK, RECONNECT_MS);
  }
}
