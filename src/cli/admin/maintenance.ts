import type { Command } from "commander";
import { messageOf } from "../../domain/core/errors.ts";
import { counted } from "../../domain/core/text.ts";
import { DataFolder, DEFAULT_DATA_FOLDER } from "../../infra/core/data-folder.ts";
import { type MasterKey, readMasterKey } from "../../infra/core/master-key.ts";
import { SetupError } from "../../infra/core/setup-error.ts";
import { readTextFile } from "../../infra/core/text-file.ts";
import { printResult } from "../core/output.ts";
import { askSecret, isInteractive } from "../core/terminal.ts";

type Options = { data: string; json?: boolean; masterKeyFile?: string };

export function addMaintenance(program: Command): void {
  const onStores = (usage: string, description: string) =>
    program
      .command(usage)
      .description(description)
      .option("--data <dir>", "the data folder", DEFAULT_DATA_FOLDER)
      .option("--json", "print JSON");
  const app = () => import("../../app.ts");

  onStores("backup <file>", "save everything but the master key in one file, even while the server runs").action(
    async (file: string, options: Options) => {
      const saved = await (await app()).backUp(process.env, new DataFolder(options.data), file);
      printResult(options, saved, () =>
        [
          `Saved ${saved.events} events in ${file}.`,
          `It opens only with the master key, which it does not hold. That key is in ${saved.masterKeyIn}.`,
          "Keep a copy of the key, apart from your backups.",
        ].join("\n"),
      );
    },
  );
  onStores("restore <file>", "restore a backup into a new data folder")
    .option("--master-key-file <file>", "the backup's master key; default: PERDURE_MASTER_KEY, or you are asked")
    .action(async (file: string, options: Options) => {
      const restored = await (await app()).restore(process.env, new DataFolder(options.data), file, {
        given: options.masterKeyFile === undefined ? undefined : await keyIn(options.masterKeyFile),
        ask: isInteractive() ? () => askSecret("The master key of this backup: ") : undefined,
      });
      printResult(options, restored, () =>
        [
          `Restored ${restored.events} events, as of ${restored.at}. The master key is in ${restored.masterKeyIn}.`,
          "Repeat any erasure since then.",
          "Work that was open then may have gone on since, so its irreversible calls will wait for approval.",
        ].join("\n"),
      );
    });
  onStores("rotate-master-key", "encrypt every key under a new master key; stop every server first").action(
    async (options: Options) => {
      const rotated = await (await app()).rotateMasterKey(process.env, new DataFolder(options.data));
      printResult(options, rotated, () =>
        [
          `Wrapped ${counted(rotated.keys, "key")}. The master key is now the one in ${rotated.source}.`,
          rotated.oldKeyIn
            ? `Earlier backups need the old one, which is in ${rotated.oldKeyIn}. Delete that file when you no longer need them.`
            : "Earlier backups need the old one.",
        ].join("\n"),
      );
    },
  );
}

async function keyIn(file: string): Promise<MasterKey> {
  const text = await readTextFile(file).catch((error) => {
    throw new SetupError(`Cannot read the master key in ${file}: ${messageOf(error)}.`);
  });
  return readMasterKey(text, file);
}
