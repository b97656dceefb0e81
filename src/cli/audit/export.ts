import { createWriteStream } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import type { Command } from "commander";
import { messageOf } from "../../domain/core/errors.ts";
import { errorCode } from "../../infra/core/setup-error.ts";
import { Client, damageNotice } from "../core/client.ts";
import { CommandFailure } from "../core/failure.ts";
import { filterFrom, withCallFilter, withEventFilter } from "../core/filters.ts";
import { type CommonOptions, clientCommand, timeValue } from "../core/options.ts";
import { printable, printNotice, printResult } from "../core/output.ts";
import { progressPrinter } from "../core/progress.ts";

type Options = CommonOptions & { output?: string; csv?: boolean } & Record<string, unknown>;

export function addExport(program: Command): void {
  const parent = program
    .command("export")
    .description("export events, tool calls, usage, a task, a period, or all that is held on a subject or a tenant");
  const exporter = (usage: string, description: string) =>
    clientCommand(parent, usage, description).option("--output <file>", "write to this file; default: standard output");
  const table = (usage: string, description: string) =>
    exporter(usage, description).option("--csv", "write CSV instead of JSON Lines");
  const format = ({ csv }: Options) => (csv ? "csv" : "jsonl");
  for (const [what, withFilter] of Object.entries({ events: withEventFilter, calls: withCallFilter })) {
    withFilter(table(what, `export the ${what} that match`)).action((options: Options) =>
      download({ what, format: format(options), filter: filterFrom(options) }, options),
    );
  }
  table("subject <subject>", "export every event about a subject, with its text").action(
    (subject: string, options: Options) => download({ what: "subject", format: format(options), subject }, options),
  );
  table("tenant <name>", "export every event of a tenant, with its text").action((tenant: string, options: Options) =>
    download({ what: "tenant", format: format(options), tenant }, options),
  );
  table("usage", "export tokens and cost for each tenant, day, agent and model")
    .option("--since <time>", 'only since a time, such as "2031-01-01" (UTC) or 30d', timeValue)
    .option("--until <time>", "only before this", timeValue)
    .action((options: Options) =>
      download({ what: "usage", format: format(options), filter: filterFrom(options) }, options),
    );
  exporter("report <task>", "export a task as an HTML report").action((task: string, options: Options) =>
    download({ what: "report", task }, options),
  );
  exporter("bundle <task>", "export a task as evidence that can be verified offline").action(
    (task: string, options: Options) => download({ what: "bundle", task }, options),
  );
  exporter("period", "export every task of a period as evidence that can be verified offline")
    .requiredOption("--since <time>", 'the start, such as "2031-01-01" (UTC) or 30d', timeValue)
    .option("--until <time>", "the end, which is not included; default: now", timeValue)
    .action(async (options: Options & { since: string; until?: string }) => {
      const { since, until } = options;
      await download({ what: "period", since, until }, options);
      if (until !== undefined && Date.parse(until) > Date.now())
        printNotice(`${until} has not passed yet, so the package ends at the time of the export.`);
    });
}

async function download(request: object, options: Options): Promise<void> {
  const { output } = options;
  const response = await (await Client.connect(options)).download(request);
  const progress = progressPrinter();
  const total = response.headers["perdure-count"];
  let bytes = 0;
  async function* counted() {
    for await (const chunk of response.setEncoding("utf8")) {
      bytes += Buffer.byteLength(chunk);
      progress(`Exported ${(bytes / 1e6).toFixed(1)} MB${total ? ` of ${total} records` : ""}`);
      yield output === undefined && process.stdout.isTTY ? printable(chunk) : chunk;
    }
  }
  const partFile = `${output}.${process.pid}.part`;
  try {
    await (output === undefined
      ? pipeline(counted(), process.stdout, { end: false })
      : pipeline(counted(), createWriteStream(partFile, { mode: 0o600 })));
    if (output !== undefined) await rename(partFile, output);
  } catch (error) {
    if (output !== undefined) await rm(partFile, { force: true });
    const hint = errorCode(error) === "ECONNRESET" ? " If the server broke it off, its log has the cause." : "";
    throw new CommandFailure(`The export is not whole: ${messageOf(error)}.${hint}`);
  }
  if (output !== undefined) printResult(options, { output, bytes }, () => `Wrote ${bytes} bytes to ${output}.`);
  const damaged = Number(response.trailers["perdure-damaged-streams"] ?? response.headers["perdure-damaged-streams"]);
  if (damaged > 0) throw new CommandFailure(`The export is not whole. ${damageNotice(damaged)}`);
}
