import type { Client } from "./client.ts";
import { CommandFailure } from "./failure.ts";
import { indented, printNotice } from "./output.ts";
import { type CallRecord, mutate } from "./records.ts";
import { ask, isInteractive } from "./terminal.ts";

/** On a terminal, asks the person. Elsewhere, says how to decide. */
export async function askForApproval(client: Client, call: CallRecord): Promise<void> {
  printNotice(`\nWaiting for approval: ${call.tool}\n${indented(JSON.stringify(call.arguments, null, 2))}`);
  if (call.caution) printNotice(call.caution);
  const answer = isInteractive()
    ? (await ask("Approve? [y]es, [n]o, or Enter to leave it to others: "))?.trim()
    : undefined;
  const id: [string, string] = ["ID!", call.id];
  try {
    if (/^y(es)?$/i.test(answer ?? "")) {
      const approved = await mutate<CallRecord>(
        client,
        "approveToolCall",
        { id, expectedVersion: ["Int", call.version] },
        "status",
      );
      if (approved.status !== "AWAITING_APPROVAL") return;
    } else if (/^no?$/i.test(answer ?? "")) {
      await mutate(client, "denyToolCall", { id, comment: ["String", await ask("Why? The model is told: ")] }, "id");
      return;
    }
  } catch (error) {
    if (!(error instanceof CommandFailure)) throw error;
    printNotice(error.message);
    if (error.code === "CONFLICT") return;
  }
  printNotice(`To decide: perdure approve ${call.id}, or perdure deny ${call.id}`);
}

export async function askAboutChecks(problem: string): Promise<boolean> {
  printNotice(`\n${problem}`);
  return (
    isInteractive() && /^y(es)?$/i.test((await ask("Allow it? [y]es, or Enter to leave it paused: "))?.trim() ?? "")
  );
}
