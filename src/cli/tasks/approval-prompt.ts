import type { Client } from "../core/client.ts";
import { CommandFailure } from "../core/failure.ts";
import { ApproveCallDocument, type CallFragment, DenyCallDocument } from "../core/operations.ts";
import { indented, printNotice } from "../core/output.ts";
import { ask, isInteractive } from "../core/terminal.ts";

/** Asks for an approval on a terminal. Without a terminal, it prints the commands that approve or deny. */
export async function askForApproval(client: Client, call: CallFragment): Promise<void> {
  printNotice(`\nWaiting for approval: ${call.tool}\n${indented(JSON.stringify(call.arguments, null, 2))}`);
  if (call.caution) printNotice(call.caution);
  if (call.awaitsSubject) printNotice("The task's user must confirm it, with a token of their own.");
  if (call.awaitsSubject && call.approvalsGiven + 1 === call.approversNeeded) return;
  const answer = await choice("Approve? [y]es, [n]o, or Enter to leave it to others: ");
  const { id, version: expectedVersion } = call;
  try {
    if (answer === "yes") {
      const approved = await client.request(ApproveCallDocument, { id, expectedVersion });
      if (approved.call.status !== "AWAITING_APPROVAL") return;
    } else if (answer === "no") {
      await client.request(DenyCallDocument, { id, comment: await ask("Why? The model is told: ") });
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
  return (await choice("Allow it? [y]es, or Enter to leave it paused: ")) === "yes";
}

async function choice(question: string): Promise<"yes" | "no" | undefined> {
  const answer = isInteractive() ? (await ask(question))?.trim().toLowerCase() : undefined;
  return (["yes", "no"] as const).find((word) => answer === word || answer === word[0]);
}
