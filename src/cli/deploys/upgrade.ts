import type { Command } from "commander";
import { Client } from "../core/client.ts";
import { statusText } from "../core/describe.ts";
import { UpgradeTaskDocument } from "../core/operations.ts";
import { type CommonOptions, clientCommand } from "../core/options.ts";
import { printResult } from "../core/output.ts";

export function addUpgrade(program: Command): void {
  clientCommand(program, "upgrade <task>", "move an open task to the deployed version of its agent")
    .option("--stage <name>", "where the task goes on, if that version lacks its own stage")
    .action(async (id: string, options: CommonOptions & { stage?: string }) => {
      const client = await Client.connect(options);
      const { task } = await client.request(UpgradeTaskDocument, { id, stage: options.stage });
      printResult(options, task, () => `${task.id}: ${statusText(task)}, on version ${task.agentVersion}`);
    });
}
