import type { Command } from "commander";
import { oneOrMany } from "../bulk/one-or-many.ts";
import { Client } from "../core/client.ts";
import { statusText } from "../core/describe.ts";
import { UpgradeTaskDocument } from "../core/operations.ts";
import type { CommonOptions } from "../core/options.ts";
import { printResult } from "../core/output.ts";

export function addUpgrade(program: Command): void {
  const description = "move an open task, or all that match, to the deployed version of its agent";
  oneOrMany<CommonOptions & { stage?: string }>(program, "upgrade", description, {
    kind: "UPGRADE",
    input: ({ stage }) => ({ stage }),
    async one(id, options) {
      const client = await Client.connect(options);
      const { task } = await client.request(UpgradeTaskDocument, { id, stage: options.stage });
      printResult(options, task, () => `${task.id}: ${statusText(task)}, on version ${task.agentVersion}`);
    },
  }).option("--stage <name>", "where the task goes on, if that version lacks its own stage");
}
