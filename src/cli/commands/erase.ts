import type { Command } from "commander";
import { pause } from "../../runtime/core/notifier.ts";
import { Client } from "../core/client.ts";
import { CommandFailure } from "../core/failure.ts";
import type { CommonOptions } from "../core/options.ts";
import { clientCommand } from "../core/options.ts";
import { printNotice, printResult } from "../core/output.ts";
import type { Arguments } from "../core/records.ts";
import { mutate } from "../core/records.ts";
import { ask, isInteractive } from "../core/terminal.ts";

type Options = CommonOptions & { yes?: boolean; task?: string; reason?: string; release?: boolean };
type Receipt = { id: string; completedAt: string | null; tasks: number; memories: number };

const RECEIPT_FIELDS = "id requestedAt completedAt tasks memories";

export function addErasure(program: Command): void {
  clientCommand(program, "erase [subject]", "erase the text of a subject or a task for good, and cancel its tasks")
    .option("--task <id>", "erase a task that has no subject, with its children and forks")
    .option("--yes", "do not ask first")
    .action(erase);
  clientCommand(program, "hold <subject>", "put a subject under a legal hold, which blocks its erasure")
    .option("--reason <text>", "kept with the hold")
    .option("--release", "end the hold instead")
    .action(async (name: string, options: Options) => {
      const subject: Arguments[string] = ["String!", name];
      const client = await Client.connect(options);
      await (options.release
        ? mutate(client, "releaseLegalHold", { subject }, "")
        : mutate(client, "placeLegalHold", { subject, reason: ["String!", options.reason ?? ""] }, ""));
      printResult(
        options,
        { subject: name, held: !options.release },
        () => `${name}: ${options.release ? "released" : "held"}`,
      );
    });
}

async function erase(subject: string | undefined, options: Options, command: Command): Promise<void> {
  const named = subject ?? options.task;
  if (named === undefined || (subject !== undefined && options.task !== undefined))
    command.error("error: name either a subject or --task");
  const [what, field, target]: [string, string, Arguments] =
    subject === undefined
      ? ["task's id", "eraseTask", { taskId: ["ID!", named] }]
      : ["subject", "eraseSubject", { subject: ["String!", named] }];
  if (!options.yes && !isInteractive()) command.error("error: an erasure cannot be undone, so it needs --yes");
  if (!options.yes && (await ask(`This cannot be undone. Type the ${what} again to erase it: `)) !== named)
    throw new CommandFailure("Nothing was erased.");
  const client = await Client.connect(options);
  let receipt = await mutate<Receipt>(client, field, target, RECEIPT_FIELDS);
  if (!receipt.completedAt) printNotice(`Erasure ${receipt.id} has begun, and goes on without this command.`);
  while (!receipt.completedAt) {
    await pause(1000);
    receipt = (
      await client.request<{ erasure: Receipt }>(`query ($id: ID!) { erasure(id: $id) { ${RECEIPT_FIELDS} } }`, {
        id: receipt.id,
      })
    ).erasure;
  }
  const { id, completedAt, tasks, memories } = receipt;
  printResult(
    options,
    receipt,
    () => `Erasure ${id} was completed at ${completedAt}. Tasks: ${tasks}. Memories: ${memories}.`,
  );
}
