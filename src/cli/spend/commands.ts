import type { Command } from "commander";
import { Client } from "../core/client.ts";
import { SpendCapsDocument } from "../core/operations.ts";
import { type CommonOptions, clientCommand } from "../core/options.ts";
import { printRecords } from "../core/output.ts";

export function addSpend(program: Command): void {
  clientCommand(program, "spend", "show the spend caps, and how much of each is spent").action(
    async (options: CommonOptions) => {
      const { spendCaps } = await (await Client.connect(options)).request(SpendCapsDocument, {});
      const rows = options.json ? spendCaps : spendCaps.map((cap) => ({ ...cap, agent: cap.agent ?? "(all)" }));
      printRecords(options, rows, ["agent", "period", "measure", "spent", "limit", "until"], "No spend cap is set.");
    },
  );
}
