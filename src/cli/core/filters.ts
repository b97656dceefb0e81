import type { Command } from "commander";
import { DOMAIN } from "../../domain/features.ts";
import { CALL_STATUSES } from "../../domain/task/calls.ts";
import { TASK_KINDS } from "../../domain/task/fork.ts";
import { EFFECTS } from "../../domain/task/tool-rules.ts";
import type { Dimension, GroupFragment } from "./operations.ts";
import { type CommonOptions, jsonValue, oneOf, someOf, timeValue } from "./options.ts";
import { printRecords } from "./output.ts";

export type SearchOptions = CommonOptions & { by?: Dimension[]; newestFirst?: boolean; limit?: number };

const FILTER_NAMES = [
  "agent",
  "agentVersion",
  "model",
  "tool",
  "effect",
  "subject",
  "actor",
  "auditFields",
  "text",
  "since",
  "until",
  "type",
  "status",
  "approvedBy",
  "kind",
  "taskId",
];

function auditFields(text: string): unknown {
  const [, name, value] = /^([^={\s][^=]*)=(.*)$/s.exec(text) ?? [];
  return name ? { [name.trim()]: value?.trim() } : jsonValue(text);
}

function withSharedFilter(command: Command): Command {
  return command
    .option("--agent <name>", "only those of this agent")
    .option("--agent-version <version>", "only those of this agent version")
    .option("--model <name>", "only those of this model")
    .option("--tool <name>", "only those of this tool")
    .option(
      "--effect <effect>",
      "read, idempotent or irreversible",
      oneOf(EFFECTS.map((effect) => effect.toUpperCase())),
    )
    .option("--subject <subject>", "only those about this subject")
    .option("--actor <person>", "only those that this person did or started")
    .option("--audit-fields <fields>", "only those whose audit fields contain these: amount=40, or JSON", auditFields)
    .option("--text <words>", "only those with all of these words")
    .option("--since <time>", 'only those since a time, such as "2031-01-31" (UTC) or 7d', timeValue)
    .option("--until <time>", "only those before this", timeValue);
}

export function withEventFilter(command: Command): Command {
  return withSharedFilter(command).option(
    "--type <types>",
    "only these event types, such as ToolCallApproved,ToolCallDenied",
    someOf(Object.keys(DOMAIN.events)),
  );
}

export function withCallFilter(command: Command): Command {
  return withSharedFilter(command)
    .option("--status <statuses>", "only these statuses, such as awaiting_approval,in_doubt", someOf(CALL_STATUSES))
    .option("--kind <kinds>", "only these task kinds; default: all but rehearsal", someOf(TASK_KINDS))
    .option("--task-id <task>", "only those of this task")
    .option("--approved-by <person>", "only those that this person approved");
}

export function filterFrom<Filter extends object>(options: CommonOptions & Filter): Filter {
  return Object.fromEntries(Object.entries(options).filter(([name]) => FILTER_NAMES.includes(name))) as Filter;
}

/** Prints a table with a column for each dimension, and then one for each amount. */
export function printGroups(options: CommonOptions, by: Dimension[], groups: GroupFragment[], amounts: string[]): void {
  const names = by.map((name) => name.toLowerCase());
  const rows = groups.map(({ key, ...rest }) => ({
    ...Object.fromEntries(names.map((name, index) => [name, key[index]])),
    ...rest,
  }));
  printRecords(options, rows, [...names, ...amounts], "Nothing matches.");
}
