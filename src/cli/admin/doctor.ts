import type { Command } from "commander";
import { messageOf } from "../../domain/core/errors.ts";
import { DataFolder, DEFAULT_DATA_FOLDER } from "../../infra/core/data-folder.ts";
import { print } from "../core/output.ts";

export function addDoctor(program: Command): void {
  program
    .command("doctor")
    .description("check the config, the stores, MCP servers and models; exits 1 on a problem")
    .option("--config <file>", "the config; default: ./perdure.config.{ts,mjs,js,yaml,json}")
    .option("--data <dir>", "the data folder", DEFAULT_DATA_FOLDER)
    .option("--json", "print JSON")
    .action(doctor);
}

async function doctor(options: { config?: string; data: string; json?: boolean }): Promise<void> {
  const { findConfigFile, loadConfigFile } = await import("../../infra/config-file/file.ts");
  const { examine } = await import("../../app.ts");
  const findings: { ok: boolean }[] = [];
  const report = (found: { check: string; ok: boolean; detail: string }) => {
    findings.push(found);
    if (!options.json) print(`${found.ok ? "ok    " : "FAILED"}  ${found.check}: ${found.detail}`);
  };
  const config = await import("../../index.ts")
    .then((library) => loadConfigFile(findConfigFile(options.config), library, process.env))
    .catch((error) => report({ check: "config", ok: false, detail: messageOf(error) }));
  if (config) {
    report({
      check: "config",
      ok: true,
      detail: `Agents: ${Object.keys(config.settings.agents).join(", ") || "none"}.`,
    });
    for await (const found of examine(config, process.env, new DataFolder(options.data))) report(found);
  }
  if (options.json) print(JSON.stringify(findings, null, 2));
  if (findings.some(({ ok }) => !ok)) process.exitCode = 1;
}
