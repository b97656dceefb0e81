import type { Command } from "commander";
import { Client } from "../core/client.ts";
import { type CommonOptions, clientCommand } from "../core/options.ts";
import { printResult, table } from "../core/output.ts";
import { allPages, PAGE_FIELDS, type Page } from "../core/records.ts";

interface DamageRecord {
  stream: string;
  revision: number;
  problem: string;
}

export function addDamage(program: Command): void {
  clientCommand(program, "damage", "list the damaged streams that have been set aside").action(
    async (options: CommonOptions) => {
      const client = await Client.connect(options);
      const query = `query ($after: String) {
        page: damagedStreams(after: $after) { nodes { stream taskId revision problem } ${PAGE_FIELDS} }
      }`;
      const found = await allPages(
        async (after) => (await client.request<{ page: Page<DamageRecord> }>(query, { after })).page,
      );
      const rows = found.map(({ stream, revision, problem }) => [stream, String(revision), problem]);
      printResult(options, found, () =>
        rows.length > 0 ? table([["STREAM", "REVISION", "PROBLEM"], ...rows]) : "No stream is set aside.",
      );
    },
  );
}
