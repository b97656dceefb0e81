import type { Command } from "commander";
import { durationText } from "../../domain/core/time.ts";
import { PRIORITIES } from "../../domain/task/events.ts";
import { Client } from "../core/client.ts";
import { CommandFailure } from "../core/failure.ts";
import type { CommonOptions } from "../core/options.ts";
import { clientCommand, jsonValue, oneOf, wholeNumber } from "../core/options.ts";
import { indented, oneLine, printResult, table } from "../core/output.ts";
import type { Arguments, Page } from "../core/records.ts";
import { allPages, mutate, PAGE_FIELDS } from "../core/records.ts";

const TRIGGER_FIELDS = "name kind agent goal subject cron everySeconds timeZone paused problem backlog nextTimes";

interface TriggerRecord {
  name: string;
  kind: string;
  agent: string;
  goal: string | null;
  cron: string | null;
  everySeconds: number | null;
  timeZone: string;
  paused: boolean;
  problem: string | null;
  backlog: number;
  nextTimes: string[];
}

interface EntryRecord {
  type: string;
  at: string;
  reason: string | null;
  instant: string | null;
  count: number | null;
  taskId: string | null;
  message: string | null;
}

type Options = CommonOptions & Record<string, unknown>;

export function addTriggers(program: Command): void {
  clientCommand(program, "triggers", "list the triggers, with their next times").action(list);
  const trigger = program.command("trigger").description("show, create, pause, resume, fire or delete a trigger");
  clientCommand(trigger, "show <name>", "show a trigger, its next times and its latest history")
    .option("--limit <count>", "how much history", wholeNumber(1), 20)
    .action(show);
  clientCommand(trigger, "create <name> <agent> <goal...>", "create a schedule, or follow another agent's tasks")
    .option("--cron <expression>", 'such as "0 9 * * MON" or @daily')
    .option("--every <duration>", 'such as 90s or "2 days"')
    .option("--at <time>", 'once, such as "2031-01-31 09:00"')
    .option("--after <agent>", "when a task of that agent completes")
    .option("--time-zone <zone>", "such as Asia/Shanghai; default: UTC")
    .option("--active-hours <hours>", 'such as "mon-fri 09:00-18:00"')
    .option("--missed <policy>", "once, skip or all; default: once")
    .option("--overlap <policy>", "skip, wait or allow; default: skip")
    .option("--subject <subject>", "the end user that its runs are about")
    .option("--context <json>", "trusted values for tools and approval rules", jsonValue)
    .option("--priority <priority>", "urgent, high, normal or low", oneOf(PRIORITIES))
    .option("--replace", "take the place of another trigger of that name")
    .action((name: string, agent: string, words: string[], options: Options) => {
      const { url, token, data, json, after, ...settings } = options;
      const input = { ...settings, name, agent, goal: words.join(" "), after: after && { agent: after } };
      return change("createTrigger", { input: ["CreateTriggerInput!", input] }, options);
    });
  for (const [verb, description] of Object.entries({
    pause: "stop a trigger firing",
    resume: "let a trigger fire again",
  })) {
    clientCommand(trigger, `${verb} <name>`, description).action((name: string, options: Options) =>
      change(`${verb}Trigger`, { name: ["String!", name] }, options),
    );
  }
  clientCommand(trigger, "fire <name>", "start a run now")
    .option("--payload <json>", "shown to the model as data", jsonValue)
    .option("--idempotency-key <key>", "the same key fires it once")
    .action(fire);
  clientCommand(trigger, "delete <name>", "remove a trigger that is not in the config").action(
    async (name: string, options: Options) => {
      await mutate(await Client.connect(options), "deleteTrigger", { name: ["String!", name] }, "");
      printResult(options, { name, deleted: true }, () => `${name}: deleted`);
    },
  );
}

function scheduleText({ kind, cron, everySeconds, timeZone }: TriggerRecord): string {
  if (cron !== null) return `${cron} (${timeZone})`;
  const every = everySeconds === null ? [] : [`every ${durationText(everySeconds * 1000)}`];
  return [...(kind === "INTERVAL" ? [] : [kind.toLowerCase().replace("_", " ")]), ...every].join(", ");
}

const stateText = ({ paused, problem }: TriggerRecord) => (paused ? "paused" : problem ? "failing" : "active");

async function list(options: Options): Promise<void> {
  const client = await Client.connect(options);
  const query = `query ($after: String) { page: triggers(after: $after) { nodes { ${TRIGGER_FIELDS} } ${PAGE_FIELDS} } }`;
  const triggers = await allPages(
    async (after) => (await client.request<{ page: Page<TriggerRecord> }>(query, { after })).page,
  );
  const rows = triggers.map((each) => [
    each.name,
    each.agent,
    scheduleText(each),
    stateText(each),
    String(each.backlog),
    each.nextTimes[0] ?? "",
  ]);
  printResult(options, triggers, () =>
    rows.length > 0 ? table([["NAME", "AGENT", "FIRES", "STATE", "BACKLOG", "NEXT"], ...rows]) : "No triggers.",
  );
}

async function show(name: string, options: Options): Promise<void> {
  const client = await Client.connect(options);
  const part = async <Part>(fields: string, declared = "", variables = {}) => {
    const query = `query ($name: String! ${declared}) { trigger(name: $name) { ${fields} } }`;
    const { trigger } = await client.request<{ trigger: Part | null }>(query, { name, ...variables });
    if (!trigger) throw new CommandFailure(`There is no trigger "${name}". List them with "perdure triggers".`);
    return trigger;
  };
  const trigger = await part<TriggerRecord>(TRIGGER_FIELDS);
  const entries = `history(after: $after, newestFirst: true) { nodes { type at reason instant count taskId message } ${PAGE_FIELDS} }`;
  const latest = await allPages(
    async (after) => (await part<{ history: Page<EntryRecord> }>(entries, "$after: String", { after })).history,
    Number(options.limit),
  );
  const history = latest.toReversed();
  const rows = history.map(({ at, type, reason, instant, count, taskId, message }) => [
    at,
    type,
    reason ?? "",
    [count && `${count} from`, instant, taskId, message && oneLine(message, 200)].filter(Boolean).join("  "),
  ]);
  printResult(options, { ...trigger, history }, () => `${triggerText(trigger)}\n\nHistory\n${indented(table(rows))}`);
}

function triggerText(trigger: TriggerRecord): string {
  const { name, agent, goal, problem, nextTimes } = trigger;
  const rows = [
    ["Fires", scheduleText(trigger)],
    ["Goal", oneLine(goal ?? "(erased)")],
    ["Next", nextTimes.join(", ")],
    ["Problem", oneLine(problem ?? "", 2000)],
  ];
  return `Trigger ${name} of ${agent}: ${stateText(trigger)}\n${indented(table(rows.filter(([, value]) => value)))}`;
}

async function change(mutation: string, args: Arguments, options: Options): Promise<void> {
  const trigger = await mutate<TriggerRecord>(await Client.connect(options), mutation, args, TRIGGER_FIELDS);
  printResult(options, trigger, () => triggerText(trigger));
}

async function fire(name: string, options: Options): Promise<void> {
  const args: Arguments = {
    name: ["String!", name],
    payload: ["JSON", options.payload],
    idempotencyKey: ["String", options.idempotencyKey],
  };
  const delivery = await mutate<{ taskId: string | null }>(
    await Client.connect(options),
    "fireTrigger",
    args,
    "id duplicate taskId",
  );
  printResult(
    options,
    delivery,
    () => delivery.taskId ?? `Stored. Its run has not started yet: see "perdure trigger show ${name}".`,
  );
}
