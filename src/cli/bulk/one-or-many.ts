import type { Command } from "commander";
import { counted } from "../../domain/core/text.ts";
import { Client } from "../core/client.ts";
import {
  type BulkActionKind,
  BulkDryRunDocument,
  StartBulkActionDocument,
  type StartBulkActionMutationVariables,
} from "../core/operations.ts";
import { type CommonOptions, clientCommand } from "../core/options.ts";
import { printNotice, printPages, printResult } from "../core/output.ts";
import { eachPage, pagesOf } from "../core/records.ts";
import { taskFilterFrom, withTaskFilter } from "../core/task-filter.ts";
import { followAction, outcomeLine } from "./report.ts";

type BulkOptions = CommonOptions & { all?: boolean; dryRun?: boolean; detach?: boolean; idempotencyKey?: string };
type Request = Omit<StartBulkActionMutationVariables, "idempotencyKey">;

interface Steering<Options> {
  kind: BulkActionKind;
  /** What the command's own options add to a bulk action. It is called for one task too, so it may check them. */
  input?(options: Options, command: Command): Pick<Request, "budget" | "reason" | "stage">;
  one(id: string, options: Options): Promise<void>;
}

/** Adds a command that takes either one task, or the filters of a bulk action. */
export function oneOrMany<Options extends CommonOptions>(
  program: Command,
  name: string,
  description: string,
  { kind, input, one }: Steering<Options>,
): Command {
  return withTaskFilter(clientCommand(program, `${name} [task]`, description))
    .optionsGroup("With filters:")
    .option("--all", "take every task that the command is for, with no filter")
    .option("--dry-run", "list what would happen to each task, and change nothing")
    .option("--detach", "print the bulk action's id, and do not wait for it")
    .option("--idempotency-key <key>", "repeating a key starts no second bulk action")
    .optionsGroup("Options:")
    .action(async (id: string | undefined, options: Options & BulkOptions, command: Command) => {
      const { all, dryRun, detach, idempotencyKey } = options;
      const [filter, own] = [taskFilterFrom(options), input?.(options, command)];
      const selects = all || Object.keys(filter).length > 0;
      if (id === undefined && !selects) command.error("error: give a task, a filter such as --agent, or --all");
      if (id === undefined) return many({ kind, filter, all, ...own }, options);
      if (selects) command.error("error: give either a task or filters, and not both");
      if (dryRun || detach || idempotencyKey !== undefined)
        command.error("error: --dry-run, --detach and --idempotency-key go with filters, and not with one task");
      return one(id, options);
    });
}

async function many(request: Request, options: BulkOptions): Promise<void> {
  const client = await Client.connect(options);
  if (options.dryRun) return dryRun(client, request, options);
  const { idempotencyKey } = options;
  const { action } = await client.request(StartBulkActionDocument, { ...request, idempotencyKey });
  if (options.detach) return printResult(options, action, () => action.id);
  const begun = `Bulk action ${action.id} has ${counted(action.total, "task")}. It goes on if you leave.`;
  printNotice(action.total > 0 ? begun : "No task matches.");
  await followAction(client, options, action);
}

async function dryRun(client: Client, request: Request, options: BulkOptions): Promise<void> {
  const counts = { CHANGED: 0, SKIPPED: 0, FAILED: 0 };
  async function* pages() {
    for await (const page of eachPage(pagesOf(client, BulkDryRunDocument, request))) {
      for (const { outcome } of page) counts[outcome]++;
      yield page;
    }
  }
  await printPages(options, pages(), outcomeLine, "No task matches.");
  const { CHANGED, SKIPPED, FAILED } = counts;
  printNotice(`Dry run: ${counted(CHANGED, "task")} would be changed, ${SKIPPED} skipped, and ${FAILED} would fail.`);
}
