import type { Command } from "commander";
import { attachOption, uploadAll } from "../attachments/upload.ts";
import { oneOrMany } from "../bulk/one-or-many.ts";
import { Client, type Operation } from "../core/client.ts";
import { statusText } from "../core/describe.ts";
import {
  type BudgetInput,
  CancelTaskDocument,
  CloseTaskDocument,
  PauseTaskDocument,
  RaiseBudgetDocument,
  ResumeTaskDocument,
  RetryTaskDocument,
  SendMessageDocument,
  SignalTaskDocument,
  type TaskBasicsFragment,
  TaskOwnerDocument,
} from "../core/operations.ts";
import { type CommonOptions, clientCommand, jsonValue, positiveNumber, wholeNumber } from "../core/options.ts";
import { printResult } from "../core/output.ts";
import { mayInspect, taskPart } from "../core/records.ts";

type Options = CommonOptions &
  BudgetInput & { question?: number; idempotencyKey?: string; payload?: unknown; reason?: string; attach?: string[] };

export function addSteering(program: Command): void {
  clientCommand(program, "send <task> [text...]", "send a message to a task")
    .option("--question <revision>", "answer this question alone, and fail if it is closed", wholeNumber(0))
    .option("--idempotency-key <key>", "repeating a key sends nothing again")
    .addOption(attachOption())
    .action(send);

  clientCommand(program, "signal <task> <name>", "send a named signal to a task")
    .option("--payload <json>", "the value that the task's wait returns", jsonValue)
    .option("--idempotency-key <key>", "repeating a key sends nothing again")
    .action((id: string, name: string, options: Options) =>
      steer(options, SignalTaskDocument, {
        id,
        name,
        payload: options.payload,
        idempotencyKey: options.idempotencyKey,
      }),
    );

  clientCommand(program, "close <task>", "complete a conversation").action((id: string, options: Options) =>
    steer(options, CloseTaskDocument, { id }),
  );

  for (const [name, description, kind, mutation] of [
    ["pause", "pause a task or all that match, and let calls in flight finish", "PAUSE", PauseTaskDocument],
    ["resume", "resume a paused task, or all that match", "RESUME", ResumeTaskDocument],
    ["retry", "continue a failed task from its last checkpoint, or all that match", "RETRY", RetryTaskDocument],
  ] as const) {
    oneOrMany(program, name, description, { kind, one: (id, options) => steer(options, mutation, { id }) });
  }

  oneOrMany<Options>(program, "cancel", "end a task or all that match, and abort calls in flight", {
    kind: "CANCEL",
    input: ({ reason }) => ({ reason }),
    one: (id, options) => steer(options, CancelTaskDocument, { id, reason: options.reason }),
  }).option("--reason <text>", "record this as the task's error");

  oneOrMany<Options>(program, "budget", "set new absolute limits for a task, or raise those of all that match", {
    kind: "RAISE_BUDGET",
    input(options, command) {
      const budget = budgetIn(options);
      if (!Object.values(budget).some(Boolean)) command.error("error: give --steps, --tokens, --usd or --seconds");
      return { budget };
    },
    one: (id, options) => steer(options, RaiseBudgetDocument, { id, budget: budgetIn(options) }),
  })
    .option("--steps <count>", "the most model replies", wholeNumber(1))
    .option("--tokens <count>", "the most input and output tokens", positiveNumber)
    .option("--usd <amount>", "the most cost, in US dollars", positiveNumber)
    .option("--seconds <count>", "the most time that a worker may hold the task", wholeNumber(1));
}

const budgetIn = ({ steps, tokens, usd, seconds }: Options): BudgetInput => ({ steps, tokens, usd, seconds });

async function send(id: string, words: string[], options: Options, command: Command): Promise<void> {
  const { attach, question, idempotencyKey } = options;
  if (words.length === 0 && !attach) command.error("error: missing required argument 'text'");
  const client = await Client.connect(options);
  const attachments = attach && (await uploadAll(client, attach, await taskPart(client, TaskOwnerDocument, { id })));
  return steer(
    options,
    SendMessageDocument,
    { id, text: words.join(" "), attachments, question, idempotencyKey },
    client,
  );
}

async function steer<V>(
  options: CommonOptions,
  mutation: Operation<{ task: TaskBasicsFragment }, V>,
  variables: NoInfer<V>,
  connected?: Client,
) {
  const client = connected ?? (await Client.connect(options));
  const { task } = await client.request(mutation, { ...variables, inspects: await mayInspect(client) });
  printResult(options, task, () => `${task.id}: ${statusText(task)}`);
}
