import type { Command } from "commander";
import { Client, damageNotice } from "../core/client.ts";
import { RebuildDocument } from "../core/operations.ts";
import { type CommonOptions, clientCommand } from "../core/options.ts";
import { printNotice, printResult } from "../core/output.ts";

export function addRebuild(program: Command): void {
  clientCommand(program, "rebuild", "build the read models again from the log").action(
    async (options: CommonOptions) => {
      const client = await Client.connect(options);
      const { rebuild } = await client.request(RebuildDocument, {});
      printResult(
        options,
        rebuild,
        () => `Rebuilt the read models from ${rebuild.events} events in ${rebuild.seconds.toFixed(1)} s.`,
      );
      if (rebuild.damagedStreams > 0) printNotice(damageNotice(rebuild.damagedStreams));
    },
  );
}
