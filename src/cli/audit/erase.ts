import type { Command } from "commander";
import { noSuchSubject } from "../../domain/audit/subject.ts";
import { counted } from "../../domain/core/text.ts";
import { SYSTEM_CLOCK } from "../../runtime/core/clock.ts";
import { pause } from "../../runtime/core/notifier.ts";
import { Client, type Operation } from "../core/client.ts";
import { CommandFailure } from "../core/failure.ts";
import {
  EraseSubjectDocument,
  EraseTaskDocument,
  ErasureDocument,
  MemoryCountDocument,
  PlaceHoldDocument,
  type ReceiptFragment,
  ReleaseHoldDocument,
  SubjectDocument,
} from "../core/operations.ts";
import { type CommonOptions, clientCommand } from "../core/options.ts";
import { printNotice, printResult } from "../core/output.ts";
import { mayInspect } from "../core/records.ts";
import { ask, isInteractive } from "../core/terminal.ts";

type Options = CommonOptions & { yes?: boolean; task?: string; reason?: string; release?: boolean };

export function addErasure(program: Command): void {
  clientCommand(program, "erase [subject]", "erase the text of a subject or a task for good, and cancel its tasks")
    .option("--task <id>", "erase a task that has no subject, with its children and forks")
    .option("--yes", "do not ask first")
    .action(erase);
  clientCommand(program, "subject <name>", "say whether anything is held about a subject, and how much").action(lookUp);
  clientCommand(program, "hold <subject>", "put a subject under a legal hold, which blocks its erasure")
    .option("--reason <text>", "a reason to record with the hold")
    .option("--release", "end the hold instead")
    .action(async (subject: string, options: Options) => {
      const client = await Client.connect(options);
      if (options.release) await client.request(ReleaseHoldDocument, { subject });
      else await client.request(PlaceHoldDocument, { subject, reason: options.reason });
      printResult(
        options,
        { subject, held: !options.release },
        () => `${subject}: ${options.release ? "released" : "held"}`,
      );
    });
}

async function lookUp(name: string, options: Options): Promise<void> {
  const client = await Client.connect(options);
  const { me, subject, tasks, toolCalls } = await client.request(SubjectDocument, { name });
  if (!subject) throw new CommandFailure(noSuchSubject(Boolean(me.tenant ?? options.tenant)).message);
  const counts: [agent: string, count: number][] = [];
  for (const agent of me.visibleAgents)
    counts.push([agent, (await client.request(MemoryCountDocument, { agent, subject: name })).memories.totalCount]);
  const memories = counts.filter(([, count]) => count > 0);
  const held = { tasks: tasks.totalCount, toolCalls: toolCalls.totalCount, memories: Object.fromEntries(memories) };
  printResult(options, { ...subject, ...held }, () =>
    [
      `${name} has ${counted(held.tasks, "task")} and ${counted(held.toolCalls, "tool call")}.`,
      ...memories.map(([agent, count]) => `The memory of ${agent} has ${counted(count, "item")} about them.`),
      ...(subject.legalHold ? ["A legal hold blocks its erasure."] : []),
      ...(subject.erasingSince ? [`Its erasure began at ${subject.erasingSince}.`] : []),
    ].join(" "),
  );
}

async function erase(subject: string | undefined, options: Options, command: Command): Promise<void> {
  const named = subject ?? options.task;
  if (named === undefined || (subject !== undefined && options.task !== undefined))
    command.error("error: name either a subject or --task");
  const [what, mutation] = subject === undefined ? ["task's id", EraseTaskDocument] : ["subject", EraseSubjectDocument];
  await eraseNamed(mutation, what, named, options, command);
}

/** Asks first, and waits until the erasure has finished. */
export async function eraseNamed(
  mutation: Operation<{ erasure: ReceiptFragment }, { name: string }>,
  what: string,
  name: string,
  options: CommonOptions & { yes?: boolean },
  command: Command,
): Promise<void> {
  if (!options.yes && !isInteractive()) command.error("error: an erasure cannot be undone, so it needs --yes");
  if (!options.yes && (await ask(`This cannot be undone. Type the ${what} again to erase it: `)) !== name)
    throw new CommandFailure("Nothing was erased.");
  const client = await Client.connect(options);
  let receipt = (await client.request(mutation, { name })).erasure;
  const begun = `Erasure ${receipt.id} has begun, and goes on without this command.`;
  // An end user may not ask for the receipt again.
  if (!receipt.completedAt && !(await mayInspect(client))) return printResult(options, receipt, () => begun);
  if (!receipt.completedAt) printNotice(begun);
  // By now, the name of a tenant that is being erased may stand for a new one.
  const anywhere = await Client.connect({ ...options, tenant: undefined });
  while (!receipt.completedAt) {
    await pause(SYSTEM_CLOCK, 1000);
    const { erasure } = await anywhere.request(ErasureDocument, { id: receipt.id });
    if (!erasure) throw new CommandFailure(`The server no longer knows the erasure ${receipt.id}.`);
    receipt = erasure;
  }
  const { id, completedAt, tasks, memories } = receipt;
  printResult(
    options,
    receipt,
    () => `Erasure ${id} was completed at ${completedAt}. Tasks: ${tasks}. Memories: ${memories}.`,
  );
}
