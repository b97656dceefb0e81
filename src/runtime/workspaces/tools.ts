import type { BuiltinSpec } from "../../domain/task/builtin.ts";
import type { Call } from "../../domain/task/calls.ts";
import {
  applyEdit,
  DELETE_FILE,
  EDIT_FILE,
  LIST_FILES,
  READ_FILE,
  SHELL,
  WRITE_FILE,
} from "../../domain/workspaces/tools.ts";
import { MAX_TIMER_MS } from "../core/clock.ts";
import { type Builtin, builtin, withToolErrors } from "../tools/builtin.ts";
import { ToolError } from "../tools/contract.ts";
import type { Folder } from "./ports.ts";

const COMMAND_TIMEOUT_SECONDS = 120;

function onFolder<Input>(
  spec: BuiltinSpec<Input>,
  work: (folder: Folder, input: Input, signal: AbortSignal, call: Call) => Promise<unknown>,
): Builtin {
  return builtin(spec, {
    run: withToolErrors(async (input, { signal }, { folder, call }) => {
      if (!folder) throw new ToolError("The task has no workspace.");
      return work(folder, input, signal, call);
    }),
  });
}

export const WORKSPACE_TOOLS: Record<string, Builtin> = {
  read_file: onFolder(READ_FILE, async (folder, { path, fromLine = 1, lines = Infinity }) =>
    (await textIn(folder, path))
      .split(/(?<=\n)/)
      .slice(fromLine - 1, fromLine - 1 + lines)
      .join(""),
  ),
  list_files: onFolder(LIST_FILES, async (folder, { path = ".", depth = 3 }) => {
    const { lines, isWhole } = await folder.list(path, depth);
    const notice = isWhole
      ? []
      : [`[Only the first ${lines.length} entries are listed. List a folder below, or with less depth.]`];
    return [...notice, ...lines].join("\n") || "The folder is empty.";
  }),
  write_file: onFolder(WRITE_FILE, (folder, { path, text }) =>
    folder.write(path, Buffer.from(text)).then(() => "Written."),
  ),
  edit_file: onFolder(EDIT_FILE, async (folder, edit) => {
    await folder.write(edit.path, Buffer.from(applyEdit(await textIn(folder, edit.path), edit)));
    return "Edited.";
  }),
  delete_file: onFolder(DELETE_FILE, (folder, { path }) => folder.delete(path).then(() => "Deleted.")),
  shell: onFolder(
    { ...SHELL, timeoutMs: 3_600_000 },
    async (
      { shell },
      { command, background, restart, timeoutSeconds = COMMAND_TIMEOUT_SECONDS },
      signal,
      { effect },
    ) => {
      if (command.includes("\0")) throw new ToolError("A command cannot hold a NUL.");
      if (background) {
        const job = await shell.start(command, restart ?? effect !== "irreversible");
        return `Started. Its output goes to $TMPDIR/job-${job}.log. To stop it: kill -- -$(cat $TMPDIR/job-${job}.pid)`;
      }
      const { exitCode, output } = await shell.run(command, Math.min(timeoutSeconds * 1000, MAX_TIMER_MS), signal);
      return `${exitCode === null ? `Killed, by a signal or after ${timeoutSeconds} s` : `Exit code ${exitCode}`}.\n${output}`;
    },
  ),
};

async function textIn(folder: Folder, path: string): Promise<string> {
  const bytes = await folder.read(path);
  const text = bytes.toString();
  if (!Buffer.from(text).equals(bytes))
    throw new ToolError(`The file is not UTF-8 text. It has ${bytes.length} bytes.`);
  return text;
}

declare module "../tools/builtin.ts" {
  interface CallScope {
    folder: Folder | undefined;
  }
}
