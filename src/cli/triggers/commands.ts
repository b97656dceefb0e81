import type { Command } from "commander";
import { durationText } from "../../domain/core/time.ts";
import { PRIORITIES } from "../../domain/task/events.ts";
import { Client, type Operation } from "../core/client.ts";
import { CommandFailure } from "../core/failure.ts";
import {
  CreateTriggerDocument,
  type CreateTriggerInput,
  DeleteTriggerDocument,
  FireTriggerDocument,
  PauseTriggerDocument,
  ResumeTriggerDocument,
  TriggerDocument,
  type TriggerFragment,
  TriggerHistoryDocument,
  TriggersDocument,
} from "../core/operations.ts";
import { type CommonOptions, clientCommand, jsonValue, oneOf, wholeNumber } from "../core/options.ts";
import { indented, oneLine, printResult, printTable, table, withTenants } from "../core/output.ts";
import { allPages, pagesOf } from "../core/records.ts";

type Options = CommonOptions & { limit?: number; payload?: unknown; idempotencyKey?: string };
type CreateOptions = CommonOptions & Omit<CreateTriggerInput, "name" | "agent" | "goal" | "after"> & { after?: string };

export function addTriggers(program: Command): void {
  clientCommand(program, "triggers", "list the triggers, with their next times").action(list);
  const trigger = program.command("trigger").description("show, create, pause, resume, fire or delete a trigger");
  clientCommand(trigger, "show <name>", "show a trigger, its next times and its latest history")
    .option("--limit <count>", "show this many entries of its history", wholeNumber(1), 20)
    .action(show);
  clientCommand(trigger, "create <name> <agent> [goal...]", "create a schedule, or follow another agent's tasks")
    .option("--cron <expression>", 'a cron schedule, such as "0 9 * * MON" or @daily')
    .option("--every <duration>", 'an interval, such as 90s or "2 days"')
    .option("--at <time>", 'fire once, at a time such as "2031-01-31 09:00"')
    .option("--after <agent>", "fire when a task of this agent completes")
    .option("--time-zone <zone>", "the schedule's time zone, such as Asia/Shanghai; default: UTC")
    .option("--active-hours <hours>", 'when it may fire, such as "mon-fri 09:00-18:00"')
    .option("--missed <policy>", "how to catch up on missed runs: once, skip or all; default: once")
    .option("--overlap <policy>", "if the last run is still open: skip, wait or allow; default: skip")
    .option("--subject <subject>", "the end user that its runs are about")
    .option("--input <json>", "the input of each run", jsonValue)
    .option("--context <json>", "trusted values for tools and approval rules", jsonValue)
    .option("--priority <priority>", "urgent, high, normal or low", oneOf(PRIORITIES))
    .option("--replace", "replace another trigger of that name")
    .action((name: string, agent: string, words: string[], options: CreateOptions) => {
      const { url, token, data, json, after, ...settings } = options;
      const input = {
        ...settings,
        name,
        agent,
        goal: words.join(" ") || undefined,
        after: after === undefined ? undefined : { agent: after },
      };
      return change(options, CreateTriggerDocument, { input });
    });
  for (const [verb, description, mutation] of [
    ["pause", "stop a trigger firing", PauseTriggerDocument],
    ["resume", "let a trigger fire again", ResumeTriggerDocument],
  ] as const) {
    clientCommand(trigger, `${verb} <name>`, description).action((name: string, options: Options) =>
      change(options, mutation, { name }),
    );
  }
  clientCommand(trigger, "fire <name>", "start a run now")
    .option("--payload <json>", "data to show to the model", jsonValue)
    .option("--idempotency-key <key>", "repeating a key starts no second run")
    .action(fire);
  clientCommand(trigger, "delete <name>", "remove a trigger that is not in the config").action(
    async (name: string, options: Options) => {
      await (await Client.connect(options)).request(DeleteTriggerDocument, { name });
      printResult(options, { name, deleted: true }, () => `${name}: deleted`);
    },
  );
}

function scheduleText({ kind, cron, everySeconds, timeZone }: TriggerFragment): string {
  if (cron !== null) return `${cron} (${timeZone})`;
  const every = everySeconds === null ? [] : [`every ${durationText(everySeconds * 1000)}`];
  return [...(kind === "INTERVAL" ? [] : [kind.toLowerCase().replace("_", " ")]), ...every].join(", ");
}

const stateText = ({ paused, problem }: TriggerFragment) => (paused ? "paused" : problem ? "failing" : "active");

async function list(options: Options): Promise<void> {
  const triggers = await allPages(pagesOf(await Client.connect(options), TriggersDocument, {}));
  const rows = triggers.map((each) => [
    each.name,
    each.agent,
    scheduleText(each),
    stateText(each),
    String(each.backlog),
    each.nextTimes[0],
  ]);
  printTable(
    options,
    triggers,
    ...withTenants(triggers, ["NAME", "AGENT", "FIRES", "STATE", "BACKLOG", "NEXT"], rows),
    "No triggers.",
  );
}

async function show(name: string, options: Options): Promise<void> {
  const client = await Client.connect(options);
  const found = <Part>({ trigger }: { trigger: Part | null }) => {
    if (!trigger) throw new CommandFailure(`There is no trigger "${name}". List them with "perdure triggers".`);
    return trigger;
  };
  const trigger = found(await client.request(TriggerDocument, { name }));
  const latest = await allPages(
    async (paging) => found(await client.request(TriggerHistoryDocument, { name, ...paging })).history,
    options.limit,
  );
  const history = latest.toReversed();
  const rows = history.map(({ at, type, reason, instant, count, taskId, message }) => [
    at,
    type,
    reason,
    [count && `${count} from`, instant, taskId, message && oneLine(message, 200)].filter(Boolean).join("  "),
  ]);
  printResult(options, { ...trigger, history }, () => `${triggerText(trigger)}\n\nHistory\n${indented(table(rows))}`);
}

function triggerText(trigger: TriggerFragment): string {
  const { name, agent, goal, problem, nextTimes } = trigger;
  const rows = [
    ["Fires", scheduleText(trigger)],
    ["Goal", oneLine(goal ?? "(erased)")],
    ["Next", nextTimes.join(", ")],
    ["Problem", problem && oneLine(problem, 2000)],
  ];
  return `Trigger ${name} of ${agent}: ${stateText(trigger)}\n${indented(table(rows.filter(([, value]) => value)))}`;
}

async function change<V>(
  options: CommonOptions,
  mutation: Operation<{ trigger: TriggerFragment }, V>,
  variables: NoInfer<V>,
) {
  const { trigger } = await (await Client.connect(options)).request(mutation, variables);
  printResult(options, trigger, () => triggerText(trigger));
}

async function fire(name: string, options: Options): Promise<void> {
  const { payload, idempotencyKey } = options;
  const client = await Client.connect(options);
  const { delivery } = await client.request(FireTriggerDocument, { name, payload, idempotencyKey });
  printResult(
    options,
    delivery,
    () => delivery.taskId ?? `Stored. Its run has not started yet: see "perdure trigger show ${name}".`,
  );
}
