import type { Command } from "commander";
import type { Json } from "../../domain/core/json.ts";
import { RESOLUTIONS } from "../../domain/task/call-events.ts";
import { Client } from "../core/client.ts";
import { callStatusText } from "../core/describe.ts";
import { CommandFailure } from "../core/failure.ts";
import { type CommonOptions, clientCommand, jsonValue, oneOf, wholeNumber } from "../core/options.ts";
import { printResult } from "../core/output.ts";
import { type Arguments, CALL_FIELDS, type CallRecord, mutate } from "../core/records.ts";

interface DecisionOptions extends CommonOptions {
  comment?: string;
  expectedVersion?: number;
  arguments?: Json;
  result?: Json;
}

const VERSION_HELP = "the version that you saw; needed once the call is past version 1";

export function addDecisions(program: Command): void {
  clientCommand(program, "approve <call>", "approve a tool call")
    .option("--comment <text>", "kept with the approval")
    .option("--arguments <json>", "run it with these arguments instead", jsonValue)
    .option("--expected-version <version>", VERSION_HELP, wholeNumber(1))
    .action((id: string, options: DecisionOptions) =>
      decide("approveToolCall", id, options, {
        comment: ["String", options.comment],
        arguments: ["JSON", options.arguments],
        expectedVersion: ["Int", options.expectedVersion],
      }),
    );

  clientCommand(program, "deny <call>", "deny a tool call")
    .option("--comment <text>", "the model is told this")
    .action((id: string, options: DecisionOptions) =>
      decide("denyToolCall", id, options, { comment: ["String", options.comment] }),
    );

  clientCommand(program, "resolve <call>", "settle a tool call that is in doubt")
    .argument("<resolution>", "succeeded, failed or retry", oneOf(RESOLUTIONS))
    .option("--result <json>", "what the model is told", jsonValue)
    .option("--expected-version <version>", VERSION_HELP, wholeNumber(1))
    .action((id: string, resolution: string, options: DecisionOptions) =>
      decide("resolveToolCall", id, options, {
        resolution: ["Resolution!", resolution],
        result: ["JSON", options.result],
        expectedVersion: ["Int", options.expectedVersion],
      }),
    );
}

async function decide(mutation: string, id: string, options: CommonOptions, args: Arguments): Promise<void> {
  if (!id.includes(".")) {
    throw new CommandFailure(
      `"${id}" is not a tool call's id. List them with "perdure calls --status awaiting_approval,in_doubt".`,
    );
  }
  const call = await mutate<CallRecord>(
    await Client.connect(options),
    mutation,
    { id: ["ID!", id], ...args },
    CALL_FIELDS,
  );
  printResult(options, call, () => `${call.tool} ${call.id}: ${callStatusText(call)}`);
}
