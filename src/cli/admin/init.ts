import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Command } from "commander";
import { packageFile } from "../../infra/core/package.ts";
import { CommandFailure } from "../core/failure.ts";
import { indented, print, table } from "../core/output.ts";

const TSCONFIG = {
  compilerOptions: { target: "es2023", module: "preserve", strict: true, skipLibCheck: true, noEmit: true },
};

export function addInit(program: Command): void {
  program
    .command("init")
    .description("write a config that runs as it is")
    .argument("[folder]", "where to write it", ".")
    .option("--yaml", "write YAML instead of TypeScript")
    .action(init);
}

async function init(folder: string, { yaml }: { yaml?: boolean }): Promise<void> {
  const { CONFIG_ENDINGS } = await import("../../infra/config-file/file.ts");
  const present = CONFIG_ENDINGS.map((ending) => join(folder, `perdure.config${ending}`)).find(existsSync);
  if (present) throw new CommandFailure(`${present} is there already. Remove it, or name another folder.`);

  const name = `perdure.config.${yaml ? "yaml" : "ts"}`;
  const files = { [name]: await readFile(packageFile("examples", "starter", name), "utf8") };
  if (!yaml && !existsSync(join(folder, "tsconfig.json")))
    files["tsconfig.json"] = `${JSON.stringify(TSCONFIG, null, 2)}\n`;
  await mkdir(folder, { recursive: true });
  for (const [file, text] of Object.entries(files)) await writeFile(join(folder, file), text, { flag: "wx" });

  const next = [
    ["npx perdure serve --watch", "prints a link to the console"],
    ['npx perdure run support "Refund order 1182"', "in another terminal"],
    ["npx perdure doctor", "once you have put in a real model"],
  ];
  print(
    `Wrote ${Object.keys(files)
      .map((file) => join(folder, file))
      .join(" and ")}. Its model is a script until you replace it.`,
  );
  print(`Next${folder === "." ? "" : `, in ${folder}`}:\n${indented(table(next))}`);
}
