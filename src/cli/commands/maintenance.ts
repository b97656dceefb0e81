import type { Command } from "commander";
import { DataFolder, DEFAULT_DATA_FOLDER } from "../../infra/data-folder.ts";
import { printResult } from "../output.ts";

type Options = { data: string; json?: boolean; masterKey?: boolean };

export function addMaintenance(program: Command): void {
  const onStores = (usage: string, description: string) =>
    program
      .command(usage)
      .description(description)
      .option("--data <dir>", "the data folder", DEFAULT_DATA_FOLDER)
      .option("--json", "print JSON");
  const app = () => import("../../app.ts");

  onStores("backup <file>", "save the log and the keys in one file, also while the server runs")
    .option("--no-master-key", "leave the master key out, to be kept apart")
    .action(async (file: string, options: Options) => {
      const saved = await (await app()).backUp(
        process.env,
        new DataFolder(options.data),
        file,
        options.masterKey ?? true,
      );
      const key = saved.withKey
        ? "It holds the master key, so guard it as you would the data."
        : "It opens only with the master key, which it does not hold.";
      printResult(options, saved, () => `Saved ${saved.events} events in ${file}. ${key}`);
    });
  onStores("restore <file>", "restore a backup into a new data folder").action(
    async (file: string, options: Options) => {
      const restored = await (await app()).restore(process.env, new DataFolder(options.data), file);
      const key = restored.withKey ? "" : " Start with PERDURE_MASTER_KEY set to the key of that time.";
      printResult(
        options,
        restored,
        () => `Restored ${restored.events} events, as of ${restored.at}. Repeat any erasure since then.${key}`,
      );
    },
  );
  onStores("rotate-master-key", "wrap every key under a new master key; stop every server first").action(
    async (options: Options) => {
      const rotated = await (await app()).rotateMasterKey(process.env, new DataFolder(options.data));
      printResult(
        options,
        rotated,
        () =>
          `Wrapped ${rotated.keys} keys. The master key is now the one in ${rotated.source}. Earlier backups need the old one.`,
      );
    },
  );
}
