import type { Command } from "commander";
import { DataFolder, DEFAULT_DATA_FOLDER } from "../../infra/core/data-folder.ts";
import type { CopyProgress } from "../../runtime/log/copy.ts";
import { printResult } from "../core/output.ts";
import { progressPrinter } from "../core/progress.ts";

interface Options {
  to: string;
  database?: string;
  data: string;
  json?: boolean;
}

export function addMigrateLog(program: Command): void {
  program
    .command("migrate-log")
    .summary("move the log between Postgres and EventStoreDB")
    .description(
      "Move the log from the store that the environment names now. Stop every server first. The source is kept, and a move that was cut off carries on when run again.",
    )
    .requiredOption("--to <store>", 'an esdb:// address, or "postgres"')
    .option("--database <url>", "also move to this Postgres server, with the subjects' keys")
    .option("--data <dir>", "the data folder, for the embedded database and the master key", DEFAULT_DATA_FOLDER)
    .option("--json", "print JSON")
    .action(migrate);
}

async function migrate(options: Options, command: Command): Promise<void> {
  // This is not checked in the option's parser, whose error would quote the address and its password.
  if (options.to !== "postgres" && !/^(esdb|kurrentdb)/.test(options.to)) {
    command.error('error: --to takes an esdb:// address, or "postgres". Another Postgres server goes in --database.');
  }
  const { migrateLog } = await import("../../app.ts");
  const eventStoreUrl = options.to === "postgres" ? undefined : options.to;
  const progress = progressPrinter();
  const onProgress = ({ phase, events }: CopyProgress) => progress(`${phase}: ${events} events`);
  const folder = new DataFolder(options.data);
  const result = await migrateLog({
    environment: process.env,
    folder,
    eventStoreUrl,
    databaseUrl: options.database,
    onProgress,
  });
  const settings = [
    eventStoreUrl ? "EVENTSTORE_URL set to the new store" : "EVENTSTORE_URL unset",
    ...(options.database && process.env.DATABASE_DIRECT_URL ? ["DATABASE_DIRECT_URL unset"] : []),
    ...(options.database ? ["DATABASE_URL set to the new server", "the same master key"] : []),
  ];
  printResult(options, result, () =>
    [
      `From ${result.from} to ${result.to}.`,
      `Verified ${result.events} events, ${result.copied} of them copied now. Their hashes are unchanged.`,
      `Start Perdure with ${settings.join(", ")}. It will build the read models anew.`,
    ].join("\n"),
  );
}
