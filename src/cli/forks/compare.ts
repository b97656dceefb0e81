import type { Command } from "commander";
import { OPEN_STATUSES, TASK_STATUSES } from "../../domain/task/status.ts";
import { Client } from "../core/client.ts";
import { statusText, usageText } from "../core/describe.ts";
import {
  AgentsDocument,
  CompareDocument,
  type ComparedStepFragment,
  type CompareQuery,
  PastTasksDocument,
  ReplayDocument,
  type ReplayQuery,
  type TaskFilter,
} from "../core/operations.ts";
import { type CommonOptions, clientCommand, someOf, timeValue, wholeNumber } from "../core/options.ts";
import { oneLine, printNotice, printResult, sectioned, table } from "../core/output.ts";
import { progressPrinter } from "../core/progress.ts";
import { allPages, pagesOf } from "../core/records.ts";
import { differencesText } from "./differences.ts";

export type HistoryOptions = CommonOptions & Pick<TaskFilter, "since" | "status"> & { agent?: string; limit?: number };

export function withHistoryFilter(command: Command): Command {
  return command
    .option("--agent <name>", "use the past tasks of this agent")
    .option("--since <time>", "only tasks started since this time, such as 7d", timeValue)
    .option(
      "--status <statuses>",
      "only these statuses; default: completed,failed, and what the gateway has observed",
      someOf(TASK_STATUSES),
    )
    .option("--limit <count>", "use only this many of the latest tasks", wholeNumber(1));
}

/** By default these are the tasks that have ended, and those of the gateway, which stay open. */
export async function historyFrom(
  options: HistoryOptions,
  until?: string,
  withOpenWorkflows = false,
): Promise<{ id: string; agent: string }[]> {
  const { agent, since, status, limit } = options;
  const client = await Client.connect(options);
  const list = (filter: TaskFilter) =>
    allPages(pagesOf(client, PastTasksDocument, { filter: { agent, since, until, ...filter } }), limit);
  const found = await list({ status: status ?? ["COMPLETED", "FAILED"], kind: ["REAL", "IMPORTED", "OBSERVED"] });
  if (!status) found.push(...(await list({ waitingFor: "INPUT", kind: ["OBSERVED"] })));
  const { agents } = !status && withOpenWorkflows ? await client.request(AgentsDocument, {}) : { agents: [] };
  for (const { name } of agents.filter(({ name, isWorkflow }) => isWorkflow && name === (agent ?? name)))
    found.push(...(await list({ agent: name, status: [...OPEN_STATUSES], kind: ["REAL"] })));
  const tasks = found.sort((a, b) => b.createdAt.localeCompare(a.createdAt)).slice(0, limit);
  const readable = tasks.filter(({ goal }) => goal !== null);
  if (readable.length < tasks.length)
    printNotice(`Left out, since they have been erased: ${tasks.length - readable.length}.`);
  return readable.reverse();
}

export function addComparisons(program: Command): void {
  clientCommand(program, "diff <a> <b>", "compare two tasks step by step; exits 1 if they differ").action(diff);
  withHistoryFilter(
    clientCommand(
      program,
      "replay [tasks...]",
      "say which requests or workflow steps would differ now; exits 1 if any would",
    ),
  ).action(replay);
}

async function diff(a: string, b: string, options: HistoryOptions): Promise<void> {
  const client = await Client.connect(options);
  let compared!: CompareQuery["compareTasks"];
  const steps = await allPages(async ({ after, first }) => {
    compared = (await client.request(CompareDocument, { a, b, after, first: first ?? 1000 })).compareTasks;
    return compared.steps;
  });
  const said = (row: ComparedStepFragment | null) =>
    row ? `${row.number}. ${oneLine(row.calls.map(({ tool }) => tool).join(", ") || row.text, 50)}` : "";
  const MARKS = { SAME: "=", CHANGED: "≠", ONLY_A: "<", ONLY_B: ">" };
  const changed = steps.filter(({ kind }) => kind === "CHANGED");
  printResult(options, { ...compared, steps }, () =>
    sectioned({
      [compared.identical ? "Identical" : `First difference at step ${compared.firstDifferentStep}`]:
        table(steps.map((pair) => [MARKS[pair.kind], said(pair.a), said(pair.b)])) || "No steps.",
      ...Object.fromEntries(changed.map((pair) => [`Step ${pair.a?.number}`, differencesText(pair.differences)])),
      Prompt: differencesText(compared.promptDifferences),
      Outcome: table(
        [compared.a, compared.b].map((task) => [
          task.id,
          statusText(task),
          usageText(task),
          `${task.usage.seconds.toFixed(1)} s`,
          oneLine(task.error ?? task.reply ?? "", 60),
        ]),
      ),
    }),
  );
  if (!compared.identical) process.exitCode = 1;
}

async function replay(given: string[], options: HistoryOptions): Promise<void> {
  const client = await Client.connect(options);
  const results: (ReplayQuery["replayTask"] & { id: string })[] = [];
  const progress = progressPrinter();
  for (const id of given.length > 0 ? given : (await historyFrom(options, undefined, true)).map((task) => task.id)) {
    const replayed = await client
      .request(ReplayDocument, { id })
      .catch((error) => (given.length === 0 && error.code === "CONFLICT" ? undefined : Promise.reject(error)));
    if (replayed) results.push({ id, ...replayed.replayTask });
    else printNotice(`Left out, since it has been erased: ${id}.`);
    progress(`Replayed ${results.length} tasks`);
  }
  const changed = results.filter((each) => each.changed > 0);
  const total = (count: "requests" | "changed") => results.reduce((sum, each) => sum + each[count], 0);
  printResult(options, results, () => {
    const details = changed.map(({ id, changes, unlisted }) =>
      sectioned({
        [`Task ${id}${unlisted > 0 ? `, with ${unlisted} more changes than are listed` : ""}`]: sectioned(
          Object.fromEntries(
            changes.map((each) => [
              `From step ${each.step}, revision ${each.revision}`,
              differencesText(each.differences),
            ]),
          ),
        ),
      }),
    );
    return [
      ...details,
      `${total("changed")} of ${total("requests")} requests would differ, in ${changed.length} of ${results.length} tasks.`,
    ].join("\n\n");
  });
  if (changed.length > 0) process.exitCode = 1;
}
