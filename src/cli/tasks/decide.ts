import type { Command } from "commander";
import type { Json } from "../../domain/core/json.ts";
import { RESOLUTIONS } from "../../domain/task/call-events.ts";
import { Client, type Operation } from "../core/client.ts";
import { callStatusText, type ShownCall } from "../core/describe.ts";
import { CommandFailure } from "../core/failure.ts";
import { ApproveCallDocument, DenyCallDocument, type Resolution, ResolveCallDocument } from "../core/operations.ts";
import { type CommonOptions, clientCommand, jsonValue, oneOf, wholeNumber } from "../core/options.ts";
import { printResult } from "../core/output.ts";
import { mayInspect } from "../core/records.ts";

interface DecisionOptions extends CommonOptions {
  comment?: string;
  expectedVersion?: number;
  arguments?: Json;
  result?: Json;
}

const VERSION_HELP = "the call's version that you saw; needed past version 1";

export function addDecisions(program: Command): void {
  clientCommand(program, "approve <call>", "approve a tool call")
    .option("--comment <text>", "a comment to record with the approval")
    .option("--arguments <json>", "run it with these arguments instead", jsonValue)
    .option("--expected-version <version>", VERSION_HELP, wholeNumber(1))
    .action((id: string, options: DecisionOptions) =>
      decide(
        ApproveCallDocument,
        { id, comment: options.comment, arguments: options.arguments, expectedVersion: options.expectedVersion },
        options,
      ),
    );

  clientCommand(program, "deny <call>", "deny a tool call")
    .option("--comment <text>", "a reason, which the model is told")
    .action((id: string, options: DecisionOptions) =>
      decide(DenyCallDocument, { id, comment: options.comment }, options),
    );

  clientCommand(program, "resolve <call>", "settle a tool call that is in doubt")
    .argument("<resolution>", "succeeded, failed or retry", oneOf(RESOLUTIONS))
    .option("--result <json>", "what the model is told", jsonValue)
    .option("--expected-version <version>", VERSION_HELP, wholeNumber(1))
    .action((id: string, resolution: Resolution, options: DecisionOptions) =>
      decide(
        ResolveCallDocument,
        { id, resolution, result: options.result, expectedVersion: options.expectedVersion },
        options,
      ),
    );
}

async function decide<V extends { id: string }>(
  mutation: Operation<{ call: ShownCall }, V>,
  variables: NoInfer<V>,
  options: CommonOptions,
): Promise<void> {
  const { id } = variables;
  if (!id.includes(".")) {
    throw new CommandFailure(
      `"${id}" is not a tool call's id. List them with "perdure calls --status awaiting_approval,in_doubt".`,
    );
  }
  const client = await Client.connect(options);
  const { call } = await client.request(mutation, { ...variables, inspects: await mayInspect(client) });
  printResult(options, call, () => `${call.tool} ${call.id}: ${callStatusText(call)}`);
}
