import { type Command, InvalidArgumentError } from "commander";
import { isoTime, parseDuration } from "../../domain/core/time.ts";
import { MEMORY_KINDS } from "../../domain/memory/events.ts";
import { Client } from "../core/client.ts";
import { CommandFailure } from "../core/failure.ts";
import {
  ConsolidateMemoryDocument,
  CorrectMemoryDocument,
  ExplainMemoryDocument,
  ForgetDocument,
  ForgettableDocument,
  MemoriesDocument,
  type MemoryFilter,
  type MemoryFinding,
  type MemoryInput,
  MemoryStatusDocument,
  RecallDocument,
  RememberDocument,
} from "../core/operations.ts";
import {
  type CommonOptions,
  clientCommand,
  oneOf,
  positiveNumber,
  someOf,
  timeValue,
  wholeNumber,
} from "../core/options.ts";
import { indented, printNotice, printRecords, printResult, table } from "../core/output.ts";
import { allPages, mayInspect, pagesOf } from "../core/records.ts";

type Options = CommonOptions & Omit<MemoryFilter, "agent"> & { limit?: number };
type RememberOptions = CommonOptions & Omit<MemoryInput, "agent" | "text"> & { expiresIn?: string };
type ForgetOptions = CommonOptions & { dryRun?: boolean; expectedVersion?: number };

const RECALLED_BY_DEFAULT = 10;
const COLUMNS = ["id", "kind", "key", "occurredAt", "text"];
const VERSION_HELP = "fail unless this is the latest version; an id ends in its version";
const FINDINGS: MemoryFinding[] = ["NEVER_RECALLED", "OVER_RECALLED", "STALE"];

export function addMemory(program: Command): void {
  const memory = program.command("memory").description("store, search, explain, correct and forget memories");
  const scoped = (usage: string, description: string) =>
    clientCommand(memory, usage, description).option("--subject <subject>", "the end user that it is about");
  const filtered = (usage: string, description: string) =>
    scoped(usage, description)
      .option("--kind <kinds>", "only these kinds, such as fact,preference", someOf(MEMORY_KINDS))
      .option("--entity <name>", "only those with this entity")
      .option("--as-of <time>", "show what the agent believed at this time", timeValue)
      .option("--history", "include superseded, archived and expired memories")
      .option("--limit <count>", "list at most this many", wholeNumber(1));

  scoped("remember <agent> <text...>", "store a memory")
    .option("--kind <kind>", "fact, preference, episode or procedure", oneOf(MEMORY_KINDS), "FACT")
    .option("--key <key>", "supersede the memory that has this key")
    .option("--space <name>", "a space that the agent may write to")
    .option("--importance <number>", "how important it is, from 0 to 1", (text) =>
      text === "0" ? 0 : positiveNumber(text),
    )
    .option("--expires-in <duration>", "stop recalling it after this long", fromNow)
    .option("--expected-version <version>", VERSION_HELP, wholeNumber(0))
    .action(async (agent: string, words: string[], options: RememberOptions) => {
      const { subject, kind, key, space, importance, expiresIn: expiresAt, expectedVersion } = options;
      const memory = {
        agent,
        text: words.join(" "),
        subject,
        kind,
        key,
        space,
        importance,
        expiresAt,
        expectedVersion,
      };
      const [stored] = (await (await Client.connect(options)).request(RememberDocument, { memory })).remember;
      printResult(options, stored, () => stored?.id ?? "");
    });

  filtered("recall <agent> <query...>", "search an agent's memory").action(
    async (agent: string, words: string[], options: Options) => {
      const limit = options.limit ?? RECALLED_BY_DEFAULT;
      const input = { ...filterOf(agent, options), query: words.join(" "), limit };
      const { recall } = await (await Client.connect(options)).request(RecallDocument, { input });
      printRecords(
        options,
        recall.map(({ memory: found, ...rest }) => ({ ...found, ...rest })),
        recall.some(({ overtaken }) => overtaken) ? [...COLUMNS, "overtaken"] : COLUMNS,
        "Nothing was found.",
      );
      if (recall.length === limit) printNotice(`These are the best ${limit}. A higher --limit may find more.`);
    },
  );

  filtered("list <agent>", "list an agent's memories, oldest first").action(async (agent: string, options: Options) => {
    printRecords(options, await listOf(agent, options), [...COLUMNS, "status"], "No memories.");
  });

  filtered("audit <agent>", "list what is never recalled, over-recalled or stale").action(
    async (agent: string, options: Options) => {
      const found = await Promise.all(
        FINDINGS.map(async (finding) => (await listOf(agent, options, finding)).map((each) => ({ finding, ...each }))),
      );
      printRecords(options, found.flat(), ["finding", "id", "kind", "recalls", "text"], "The audit found nothing.");
    },
  );

  clientCommand(memory, "correct <memory> <text...>", "give a memory another text, unless it has changed").action(
    async (id: string, words: string[], options: Options) => {
      const client = await Client.connect(options);
      const inspects = await mayInspect(client);
      const { stored } = await client.request(CorrectMemoryDocument, { id, text: words.join(" "), inspects });
      printResult(options, stored, () => stored.id);
    },
  );

  clientCommand(memory, "forget <memory>", "delete a memory for good, with what is derived from it")
    .option("--dry-run", "list what would be deleted, and delete nothing")
    .option("--expected-version <version>", VERSION_HELP, wholeNumber(0))
    .action((id: string, options: ForgetOptions) =>
      options.dryRun ? listForgettable(id, options) : forget(id, options),
    );

  clientCommand(memory, "explain <memory> <task>", "say whether a memory reached a task's prompt")
    .option("--step <step>", "the step, counted from 1; default: the latest", wholeNumber(1))
    .action(explain);

  clientCommand(memory, "consolidate <agent>", "merge, expire and archive an agent's memories now").action(
    async (agent: string, options: Options) => {
      const { run } = await (await Client.connect(options)).request(ConsolidateMemoryDocument, { agent });
      printResult(options, run, () =>
        table([
          ...Object.entries(run.tally ?? {}).map(([name, count]) => [name, String(count)]),
          ...run.tasks.map((id) => ["task", id]),
        ]),
      );
    },
  );
}

function fromNow(text: string): string {
  const ms = parseDuration(text);
  if (ms === undefined) throw new InvalidArgumentError('Give a duration such as "30 days".');
  return isoTime(Date.now() + ms);
}

function filterOf(agent: string, { subject, kind, entity, asOf, history }: Options) {
  return { agent, subject, kind, entity, asOf, history };
}

async function listOf(agent: string, options: Options, finding?: MemoryFinding) {
  const client = await Client.connect(options);
  const variables = { filter: filterOf(agent, options), finding, inspects: await mayInspect(client) };
  return allPages(pagesOf(client, MemoriesDocument, variables), options.limit);
}

const noMemory = (id: string) =>
  new CommandFailure(`There is no memory "${id}". List them with "perdure memory list".`);

async function listForgettable(id: string, options: Options): Promise<void> {
  const memories = await allPages(pagesOf(await Client.connect(options), ForgettableDocument, { id }));
  if (memories.length === 0) throw noMemory(id);
  printRecords(options, memories, COLUMNS, "");
}

async function forget(id: string, options: ForgetOptions): Promise<void> {
  const client = await Client.connect(options);
  const { memory } = await client.request(MemoryStatusDocument, { id });
  const { forgotten } = await client.request(ForgetDocument, { id, expectedVersion: options.expectedVersion });
  if (!forgotten) throw noMemory(id);
  const rest = memory?.status === "SUPERSEDED" ? ". It was an earlier version, and the latest stays." : "";
  printResult(options, { id, forgotten: true }, () => `${id}: forgotten${rest}`);
}

async function explain(id: string, taskId: string, options: CommonOptions & { step?: number }): Promise<void> {
  const client = await Client.connect(options);
  const { found } = await client.request(ExplainMemoryDocument, { id, taskId, step: options.step });
  const word = (holds: boolean) => (holds ? "yes" : "no");
  const rows = [
    ["Stored", word(found.stored)],
    ["Retrieved", `${word(found.retrieved)}${found.rank ? `, rank ${found.rank}` : ""}`],
    ["In the prompt", word(found.inPrompt)],
  ];
  printResult(options, found, () => `Step ${found.step}\n${indented(table(rows))}\n${found.reason}`);
}
