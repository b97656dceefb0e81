import { Command } from "commander";
import { PACKAGE } from "../infra/core/package.ts";
import { addAudit } from "./commands/audit.ts";
import { addComparisons } from "./commands/compare.ts";
import { addCompensate } from "./commands/compensate.ts";
import { addDamage } from "./commands/damage.ts";
import { addDecisions } from "./commands/decide.ts";
import { addDemo } from "./commands/demo.ts";
import { addDoctor } from "./commands/doctor.ts";
import { addErasure } from "./commands/erase.ts";
import { addEval } from "./commands/eval.ts";
import { addExport } from "./commands/export.ts";
import { addForks } from "./commands/fork.ts";
import { addImport } from "./commands/import.ts";
import { addInit } from "./commands/init.ts";
import { addInspection } from "./commands/inspect.ts";
import { addLists } from "./commands/lists.ts";
import { addMaintenance } from "./commands/maintenance.ts";
import { addMigrateLog } from "./commands/migrate-log.ts";
import { addRebuild } from "./commands/rebuild.ts";
import { addRun } from "./commands/run.ts";
import { addServe } from "./commands/serve.ts";
import { addSteering } from "./commands/steer.ts";
import { addVerify } from "./commands/verify.ts";
import { addWaking } from "./commands/waking.ts";
import { addMemory } from "./memory/commands.ts";
import { addTriggers } from "./triggers/commands.ts";
import { addFiles } from "./workspaces/commands.ts";

export function createProgram(): Command {
  const { version, description } = PACKAGE;
  const program = new Command("perdure").description(description).version(version).exitOverride();
  program.showHelpAfterError("Add --help to see the usage.");
  for (const add of [
    addInit,
    addDoctor,
    addServe,
    addDemo,
    addRun,
    addLists,
    addInspection,
    addDecisions,
    addSteering,
    addCompensate,
    addFiles,
    addForks,
    addComparisons,
    addEval,
    addImport,
    addAudit,
    addVerify,
    addExport,
    addErasure,
    addMaintenance,
    addMemory,
    addTriggers,
    addWaking,
    addDamage,
    addRebuild,
    addMigrateLog,
  ])
    add(program);
  return program;
}
