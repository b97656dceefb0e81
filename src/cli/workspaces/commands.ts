import { mkdir, readdir, symlink, writeFile } from "node:fs/promises";
import { dirname, posix, resolve, sep } from "node:path";
import type { Command } from "commander";
import { leftOutText } from "../../domain/workspaces/left-out.ts";
import { Client } from "../core/client.ts";
import { CommandFailure } from "../core/failure.ts";
import {
  FileContentDocument,
  type FileFragment,
  FilesDocument,
  LeftOutFilesDocument,
  SkippedFilesDocument,
  type TaskFragment,
} from "../core/operations.ts";
import { type CommonOptions, clientCommand, wholeNumber } from "../core/options.ts";
import { indented, oneLine, print, printNotice, printResult, table } from "../core/output.ts";
import { fetchTask, taskList, taskPart } from "../core/records.ts";

type Options = CommonOptions & { at?: number; output?: string };

export function addWorkspaceFiles(program: Command): void {
  clientCommand(program, "files <task> [path]", "list the files of a task's workspace, print one, or copy them")
    .option("--at <revision>", "use the files as they were at this revision", wholeNumber(0))
    .option("--output <dir>", "copy them, or those under the path, to this new or empty folder")
    .action(files);
}

async function files(id: string, given: string | undefined, options: Options): Promise<void> {
  const client = await Client.connect(options);
  const task = await fetchTask(client, id, options.at);
  const wanted = posix.normalize(given ?? ".").replace(/\/$/, "");
  const all = await taskList(client, task, FilesDocument, ({ workspace }) => workspace?.files);
  const isWanted = ({ path }: { path: string }) => wanted === "." || `${path}/`.startsWith(`${wanted}/`);
  const found = all.filter(isWanted);
  const omission = found[0]?.path === wanted ? undefined : await omissionIn(client, task, isWanted);
  if (given !== undefined && found.length === 0)
    throw new CommandFailure(omission ?? `The task has no file "${given}". List them with "perdure files ${id}".`);
  await printOrCopy(client, task, found, wanted, options);
  if (omission) throw new CommandFailure(omission);
}

/** Says what the snapshot left out of the wanted files, if it may have left out any. */
async function omissionIn(client: Client, task: TaskFragment, isWanted: (file: { path: string }) => boolean) {
  const { workspace } = await taskPart(client, SkippedFilesDocument, { id: task.id, at: task.revision });
  if (!workspace?.skipped) return undefined;
  const named = await taskList(client, task, LeftOutFilesDocument, ({ workspace }) => workspace?.leftOut);
  const lines = named.filter(isWanted).map((file) => `${leftOutText(file)} is in ${file.keptIn}`);
  if (named.length < workspace.skipped)
    lines.push(`${workspace.skipped - named.length} files in the task's folder are not named.`);
  return lines.length > 0
    ? `Some files are not in the log, and were left out:\n${indented(lines.join("\n"))}`
    : undefined;
}

async function printOrCopy(
  client: Client,
  task: TaskFragment,
  found: FileFragment[],
  wanted: string,
  options: Options,
) {
  const download = async (path: string) => {
    const { workspace } = await taskPart(client, FileContentDocument, { id: task.id, at: task.revision, path });
    const file = workspace?.file;
    if (typeof file?.base64 !== "string") throw new CommandFailure(`The content of ${oneLine(path, 4096)} is gone.`);
    if (file.redacted) printNotice(`Part of ${oneLine(path, 4096)} is redacted.`);
    return Buffer.from(file.base64, "base64");
  };

  const { output } = options;
  if (output !== undefined) {
    await copy(found, output, download);
    return printResult(options, found, () => `Copied ${found.length} files to ${output}.`);
  }
  const [file] = found;
  if (file?.path === wanted && file.linkTarget === null && !options.json) {
    const bytes = await download(wanted);
    return process.stdout.isTTY ? print(bytes.toString()) : void process.stdout.write(bytes);
  }
  const rows = found.map(({ path, bytes, linkTarget }) => [
    linkTarget === null ? String(bytes) : "link",
    oneLine(path, 4096),
  ]);
  printResult(options, found, () => table(rows) || "No files.");
}

/** A model made these files, so nothing is overwritten, and links are made last so that no write follows one. */
async function copy(found: FileFragment[], output: string, download: (path: string) => Promise<Buffer>): Promise<void> {
  await mkdir(output, { recursive: true });
  if ((await readdir(output)).length > 0)
    throw new CommandFailure(`${output} is not empty. Name a new or empty folder.`);
  const targets = found.map((file) => ({ ...file, to: resolve(output, file.path) }));
  const stray = targets.find(({ to }) => !to.startsWith(resolve(output) + sep));
  if (stray) throw new CommandFailure(`The path "${stray.path}" leads out of the folder.`);
  for (const { to } of targets) await mkdir(dirname(to), { recursive: true });
  for (const { path, to, executable } of targets.filter(({ linkTarget }) => linkTarget === null)) {
    await writeFile(to, await download(path), { flag: "wx", mode: executable ? 0o755 : 0o644 });
  }
  for (const { to, linkTarget } of targets) if (linkTarget !== null) await symlink(linkTarget, to);
}
