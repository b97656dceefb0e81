import type { Command } from "commander";
import { Client } from "../core/client.ts";
import { DamagedStreamsDocument } from "../core/operations.ts";
import { type CommonOptions, clientCommand } from "../core/options.ts";
import { printTable } from "../core/output.ts";
import { allPages, pagesOf } from "../core/records.ts";

export function addDamage(program: Command): void {
  clientCommand(program, "damage", "list the damaged streams, which lists and workers skip").action(
    async (options: CommonOptions) => {
      const found = await allPages(pagesOf(await Client.connect(options), DamagedStreamsDocument, {}));
      const rows = found.map(({ stream, revision, problem }) => [stream, String(revision), problem]);
      printTable(options, found, ["STREAM", "REVISION", "PROBLEM"], rows, "No stream is set aside.");
    },
  );
}
