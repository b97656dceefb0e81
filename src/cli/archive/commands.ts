import type { Command } from "commander";
import { counted } from "../../domain/core/text.ts";
import { Client } from "../core/client.ts";
import { ArchiveLogDocument, ArchiveStatusDocument } from "../core/operations.ts";
import { type CommonOptions, clientCommand } from "../core/options.ts";
import { printNotice, printResult, table } from "../core/output.ts";

const sizeText = (bytes: number) => (bytes < 1e6 ? counted(bytes, "byte") : `${(bytes / 1e6).toFixed(1)} MB`);

export function addArchive(program: Command): void {
  clientCommand(program, "archive", "move old history to the archive now, and dispose of what is due")
    .option("--status", "only show what the archive holds, and how long history is kept")
    .action(async (options: CommonOptions & { status?: boolean }) => {
      const client = await Client.connect(options);
      await (options.status ? showStatus(client, options) : archive(client, options));
    });
}

async function archive(client: Client, options: CommonOptions): Promise<void> {
  const { archiveLog: done } = await client.request(ArchiveLogDocument, {});
  printResult(options, done, () =>
    [
      done.streams === 0
        ? "Nothing is old enough to be archived."
        : `Archived ${counted(done.events, "event")} of ${counted(done.streams, "stream")} in ${sizeText(done.bytes)}.`,
      ...(done.disposedSegments > 0 ? [`Disposed of ${counted(done.disposedSegments, "segment")}.`] : []),
    ].join("\n"),
  );
  if (done.skipped > 0)
    printNotice(`Passed over ${counted(done.skipped, "item")} because of errors. The server's log names each.`);
}

async function showStatus(client: Client, options: CommonOptions): Promise<void> {
  const status = await client.request(ArchiveStatusDocument, {});
  const { to, after, lock, segments, events, bytes, disposedSegments, disposedEvents } = status.archive;
  const { keep, disposeAfter, eraseIdleAfter } = status.retention;
  printResult(options, status, () =>
    table([
      ["Archive", to ? `${to}, after ${after}${lock ? ", with Object Lock" : ""}` : "none is configured"],
      ["Holds", `${counted(events, "event")} in ${counted(segments, "segment")}, ${sizeText(bytes)}`],
      ["Kept for at least", keep ?? "no floor is set"],
      ["Disposed of after", disposeAfter ?? "never"],
      ["Disposed of so far", `${counted(disposedEvents, "event")} in ${counted(disposedSegments, "segment")}`],
      ["Idle subjects erased after", eraseIdleAfter ?? "never"],
    ]),
  );
}
