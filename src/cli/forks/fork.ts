import type { Command } from "commander";
import { FORK_TOOLS } from "../../domain/task/tool-rules.ts";
import { readTextFile } from "../../infra/core/text-file.ts";
import { Client } from "../core/client.ts";
import { statusText, usageText } from "../core/describe.ts";
import { ForkTaskDocument, type ForkTaskInput, RollbackTaskDocument } from "../core/operations.ts";
import { type CommonOptions, clientCommand, jsonValue, oneOf, wholeNumber } from "../core/options.ts";
import { print, printResult } from "../core/output.ts";
import { undosOf, undoTable, untilUndone } from "../tasks/compensate.ts";
import { followTask, terminalPrompts } from "../tasks/interactive.ts";

export type CandidateOptions = Pick<ForkTaskInput, "instructions" | "model" | "toolNames"> & {
  instructionsFile?: string;
};
type Options = CommonOptions & CandidateOptions & Omit<ForkTaskInput, "taskId"> & { at?: number; detach?: boolean };

export function withCandidate(command: Command): Command {
  return command
    .option("--instructions <text>", "replace the agent's instructions")
    .option("--instructions-file <file>", "read those instructions from a file")
    .option("--model <name>", "use another model of the config")
    .option("--tool-names <names>", "offer only these tools", (text) => text.split(","));
}

export async function candidateFrom({ instructions, instructionsFile, model, toolNames }: CandidateOptions) {
  return {
    instructions: typeof instructionsFile === "string" ? (await readTextFile(instructionsFile)).trim() : instructions,
    model,
    toolNames,
  };
}

export function addForks(program: Command): void {
  withCandidate(clientCommand(program, "fork <task>", "run a task again from a revision, with a change"))
    .option("--at <revision>", "the revision to fork from; default: the start", wholeNumber(0))
    .option("--tools <mode>", "recorded, simulated or live; default: recorded", oneOf(FORK_TOOLS))
    .option("--agent <name>", "run this agent as the config has it now")
    .option("--agent-version <version>", "run this logged version")
    .option("--message <text>", "replace the goal or message at that revision")
    .option("--result <json>", "replace the call's outcome at that revision", jsonValue)
    .option("--detach", "print the fork's id, and do not follow it")
    .action(fork);
  clientCommand(program, "rollback <task>", "undo a task back to a revision, and continue in a live fork")
    .argument("<revision>", "the revision to return to, such as a checkpoint's", wholeNumber(0))
    .action(rollback);
}

async function fork(taskId: string, options: Options): Promise<void> {
  const client = await Client.connect(options);
  const { at: atRevision, tools, agent, agentVersion, message, result } = options;
  const input = { taskId, atRevision, tools, agent, agentVersion, message, result, ...(await candidateFrom(options)) };
  const { task: started } = await client.request(ForkTaskDocument, { input });
  if (options.detach) return printResult(options, started, () => started.id);
  if (!options.json) print(`Fork ${started.id}`);

  const task = await followTask(client, started.id, terminalPrompts(client, options.json), started.fork?.revision);
  printResult(
    options,
    task,
    () =>
      `\n${statusText(task)}: ${usageText(task)}${task.error ? `\n${task.error}` : ""}\nTo compare: perdure diff ${taskId} ${task.id}`,
  );
}

async function rollback(id: string, revision: number, options: Options): Promise<void> {
  const client = await Client.connect(options);
  await client.request(RollbackTaskDocument, { id, revision });
  const task = await untilUndone(client, id);
  const undos = await undosOf(client, task);
  printResult(
    options,
    { forkId: task.forkId, undos },
    () => `${undoTable(undos) || "No later call had changed anything."}\nThe task goes on as ${task.forkId}`,
  );
}
