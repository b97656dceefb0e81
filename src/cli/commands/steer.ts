import type { Command } from "commander";
import { Client } from "../core/client.ts";
import { statusText } from "../core/describe.ts";
import { type CommonOptions, clientCommand, jsonValue, positiveNumber, wholeNumber } from "../core/options.ts";
import { printResult } from "../core/output.ts";
import { type Arguments, mutate, TASK_FIELDS, type TaskRecord } from "../core/records.ts";

type Options = CommonOptions & Record<string, unknown>;

export function addSteering(program: Command): void {
  clientCommand(program, "send <task> <text...>", "send a message to a task")
    .option("--question <revision>", "answer this question alone, and fail if it is closed", wholeNumber(0))
    .option("--idempotency-key <key>", "the same key sends it once")
    .action((id: string, words: string[], options: Options) =>
      steer("sendMessage", id, options, {
        text: ["String!", words.join(" ")],
        questionRevision: ["Int", options.question],
        idempotencyKey: ["String", options.idempotencyKey],
      }),
    );

  clientCommand(program, "signal <task> <name>", "send a named signal to a task")
    .option("--payload <json>", "what its wait returns", jsonValue)
    .option("--idempotency-key <key>", "the same key sends it once")
    .action((id: string, name: string, options: Options) =>
      steer("signalTask", id, options, {
        name: ["String!", name],
        payload: ["JSON", options.payload],
        idempotencyKey: ["String", options.idempotencyKey],
      }),
    );

  const plain = {
    pause: "start nothing new in a task",
    resume: "carry on with a paused task",
    close: "complete a conversation",
  };
  for (const [name, description] of Object.entries(plain)) {
    clientCommand(program, `${name} <task>`, description).action((id: string, options: Options) =>
      steer(`${name}Task`, id, options),
    );
  }

  clientCommand(program, "cancel <task>", "end a task, and abort its calls in flight")
    .option("--reason <text>", "kept as the task's error")
    .action((id: string, options: Options) => steer("cancelTask", id, options, { reason: ["String", options.reason] }));

  clientCommand(program, "budget <task>", "set new absolute limits for a task")
    .option("--steps <count>", "model replies", wholeNumber(1))
    .option("--tokens <count>", "input and output tokens", positiveNumber)
    .option("--usd <amount>", "US dollars", positiveNumber)
    .option("--seconds <count>", "time held by a worker", wholeNumber(1))
    .action((id: string, options: Options, command: Command) => {
      const { steps, tokens, usd, seconds } = options;
      if (!(steps || tokens || usd || seconds)) command.error("error: give --steps, --tokens, --usd or --seconds");
      return steer("raiseBudget", id, options, { budget: ["BudgetInput!", { steps, tokens, usd, seconds }] });
    });
}

async function steer(mutation: string, id: string, options: CommonOptions, args: Arguments = {}): Promise<void> {
  const task = await mutate<TaskRecord>(
    await Client.connect(options),
    mutation,
    { taskId: ["ID!", id], ...args },
    TASK_FIELDS,
  );
  printResult(options, task, () => `${task.id}: ${statusText(task)}`);
}
