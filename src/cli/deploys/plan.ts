import { Console } from "node:console";
import type { Command } from "commander";
import { messageOf } from "../../domain/core/errors.ts";
import type { DeployPlan } from "../../domain/deploys/impact.ts";
import { DataFolder, DEFAULT_DATA_FOLDER } from "../../infra/core/data-folder.ts";
import { traceUserCode } from "../../infra/core/user-code.ts";
import { oneLine, printNotice, printResult } from "../core/output.ts";
import { progressPrinter } from "../core/progress.ts";
import { planText } from "./plan-text.ts";

interface Options {
  config?: string;
  data: string;
  json?: boolean;
}

export function addPlan(program: Command): void {
  program
    .command("plan")
    .description("show what deploying a config would do to open tasks; exits 1 if any would be stuck")
    .option("--config <file>", "the config to deploy; default: ./perdure.config.{ts,mjs,js,yaml,json}")
    .option("--data <dir>", "the data folder", DEFAULT_DATA_FOLDER)
    .option("--json", "print JSON")
    .action(async (options: Options) => {
      const plan = await besideUserCode(() => makePlan(options));
      printResult(options, plan, () => planText(plan));
      if (plan.stuckTasks > 0) process.exitCode = 1;
    });
}

async function makePlan(options: Options): Promise<DeployPlan> {
  const { findConfigFile, loadConfigFile } = await import("../../infra/config-file/file.ts");
  const { planFor } = await import("../../app.ts");
  const config = await loadConfigFile(findConfigFile(options.config), await import("../../index.ts"), process.env);
  const progress = progressPrinter();
  const onProgress = (examined: number, total: number) => progress(`Examined ${examined} of ${total} tasks.`);
  return planFor({ config, environment: process.env, folder: new DataFolder(options.data), onProgress });
}

/** What the config's code prints must not get into the plan, and a stray error of one workflow must not end it. */
async function besideUserCode<T>(work: () => Promise<T>): Promise<T> {
  const [own, currentUserCode] = [globalThis.console, traceUserCode()];
  const onStray = (error: unknown) => {
    const origin = currentUserCode();
    if (!origin) throw error;
    printNotice(`An error of ${origin.name} was not caught: ${oneLine(messageOf(error), 300)}`);
    origin.fail(error);
  };
  globalThis.console = new Console(process.stderr);
  process.on("unhandledRejection", onStray).on("uncaughtException", onStray);
  try {
    return await work();
  } finally {
    process.off("unhandledRejection", onStray).off("uncaughtException", onStray);
    globalThis.console = own;
  }
}
