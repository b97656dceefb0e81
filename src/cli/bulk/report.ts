import { counted } from "../../domain/core/text.ts";
import { SYSTEM_CLOCK } from "../../runtime/core/clock.ts";
import { pause } from "../../runtime/core/notifier.ts";
import type { Client } from "../core/client.ts";
import { CommandFailure } from "../core/failure.ts";
import {
  BulkActionDocument,
  type BulkActionFragment,
  type BulkOutcomeFragment,
  BulkUnchangedDocument,
} from "../core/operations.ts";
import type { CommonOptions } from "../core/options.ts";
import { oneLine, printResult } from "../core/output.ts";
import { progressPrinter } from "../core/progress.ts";
import { allPages } from "../core/records.ts";

const POLL_MS = 250;
/** How long a restart of the server may take before the command stops following. */
const OUTAGE_MAX_MS = 60_000;

function found<Action>(id: string, { action }: { action: Action | null }): Action {
  if (!action) throw new CommandFailure(`There is no bulk action "${id}". List them with "perdure bulk list".`);
  return action;
}

export const fetchAction = async (client: Client, id: string): Promise<BulkActionFragment> =>
  found(id, await client.request(BulkActionDocument, { id }));

export const outcomeLine = ({ taskId, outcome, message }: BulkOutcomeFragment): string =>
  `${taskId}  ${outcome}  ${oneLine(message ?? "", 500)}`.trimEnd();

export function progressText({ status, total, changed, skipped, failed }: BulkActionFragment): string {
  const left = total - changed - skipped - failed;
  const rest = left > 0 ? `, ${left} ${status === "STOPPED" ? "not reached" : "to go"}` : "";
  return `${changed} of ${counted(total, "task")} changed, ${skipped} skipped, ${failed} failed${rest}`;
}

/** Prints the action's progress on standard error until it has ended. It waits for a server that is restarting. */
export async function untilEnded(client: Client, first: BulkActionFragment): Promise<BulkActionFragment> {
  const printProgress = progressPrinter();
  let [action, heardAt] = [first, performance.now()];
  while (action.endedAt === null) {
    await pause(SYSTEM_CLOCK, POLL_MS);
    try {
      [action, heardAt] = [await fetchAction(client, action.id), performance.now()];
      printProgress(`${progressText(action)}.`);
    } catch (error) {
      if (!(error instanceof CommandFailure && error.code === "UNAVAILABLE")) throw error;
      if (performance.now() - heardAt > OUTAGE_MAX_MS)
        throw new CommandFailure(
          `${error.message} The action goes on with the server: "perdure bulk show ${action.id}".`,
        );
      printProgress("Waiting for the server.");
    }
  }
  return action;
}

/** Prints each task that was not changed, and then the counts. */
export async function printReport(client: Client, options: CommonOptions, action: BulkActionFragment): Promise<void> {
  const { id, status } = action;
  const unchanged = await allPages(
    async (paging) => found(id, await client.request(BulkUnchangedDocument, { id, ...paging })).unchanged,
  );
  printResult(options, { ...action, unchanged }, () =>
    [...unchanged.map(outcomeLine), `${status}: ${progressText(action)}.`].join("\n"),
  );
}

/** Follows the action to its end and reports on it. It fails unless every task was changed or skipped. */
export async function followAction(client: Client, options: CommonOptions, first: BulkActionFragment): Promise<void> {
  const action = await untilEnded(client, first);
  await printReport(client, options, action);
  if (action.failed > 0) throw new CommandFailure(`${counted(action.failed, "task")} could not be changed.`);
  if (action.status === "STOPPED") throw new CommandFailure("The bulk action was stopped.");
}
