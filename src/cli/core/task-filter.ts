import { type Command, InvalidArgumentError, Option } from "commander";
import { CAUSES, WAIT_REASONS } from "../../domain/task/events.ts";
import { TASK_KINDS } from "../../domain/task/fork.ts";
import { TASK_STATUSES } from "../../domain/task/status.ts";
import type { TaskFilter } from "./operations.ts";
import { oneOf, someOf, timeValue } from "./options.ts";

type Flag = [flags: string, description: string, parse?: (text: string, earlier?: string[]) => unknown];

function yesOrNo(text: string): boolean {
  if (text === "true" || text === "false") return text === "true";
  throw new InvalidArgumentError("Give true or false, or nothing for true.");
}

/** A flag for each field of the API's filter. `--tenant` is among the options for connecting. */
const FLAGS: Record<Exclude<keyof TaskFilter, "tenant">, Flag> = {
  agent: ["--agent <name>", "only those of this agent"],
  agentVersion: ["--agent-version <version>", "only those on this agent version"],
  status: ["--status <statuses>", "only these statuses, such as waiting,paused", someOf(TASK_STATUSES)],
  subject: ["--subject <subject>", "only those about this subject"],
  trigger: ["--trigger <name>", "only the runs of this trigger"],
  kind: ["--kind <kinds>", "only these kinds, such as real,imported", someOf(TASK_KINDS)],
  waitingFor: ["--waiting-for <reason>", "only those that wait for this, such as budget", oneOf(WAIT_REASONS)],
  asking: ["--asking [bool]", "only those with an open question", yesOrNo],
  pausedItself: ["--paused-itself [bool]", "only those that have paused themselves", yesOrNo],
  cause: ["--cause <cause>", "only those that failed or paused themselves for this, such as model", oneOf(CAUSES)],
  retried: ["--retried [bool]", "only those that failed and have been retried", yesOrNo],
  hasFailedCalls: ["--failed-calls [bool]", "only those with a tool call that failed", yesOrNo],
  failedTool: ["--failed-tool <name>", "only those with a call to this tool that failed"],
  forkOf: ["--fork-of <task>", "only the forks of this task"],
  since: ["--since <time>", 'only those created since a time, such as "2031-01-31" (UTC) or 7d', timeValue],
  until: ["--until <time>", "only those created before this", timeValue],
  updatedSince: ["--updated-since <time>", "only those whose last event is since this", timeValue],
  updatedUntil: ["--updated-until <time>", "only those whose last event is before this", timeValue],
};

function optionOf([flags, description, parse]: Flag): Option {
  const option = new Option(flags, description).helpGroup("Filters:");
  return parse ? option.argParser<unknown>((text, earlier) => parse(text, earlier as string[] | undefined)) : option;
}

export function withTaskFilter(command: Command): Command {
  for (const flag of Object.values(FLAGS)) command.addOption(optionOf(flag));
  return command;
}

/** The filter that the flags of a command say. It has only the fields that were given. */
export function taskFilterFrom(options: object): TaskFilter {
  const given = Object.entries(FLAGS).map(([field, flag]) => [
    field,
    Reflect.get(options, optionOf(flag).attributeName()),
  ]);
  return Object.fromEntries(given.filter(([, value]) => value !== undefined));
}
