import { Command } from "commander";
import { PACKAGE } from "../infra/core/package.ts";
import { addDamage } from "./admin/damage.ts";
import { addDemo } from "./admin/demo.ts";
import { addDoctor } from "./admin/doctor.ts";
import { addInit } from "./admin/init.ts";
import { addMaintenance } from "./admin/maintenance.ts";
import { addMigrateLog } from "./admin/migrate-log.ts";
import { addRebuild } from "./admin/rebuild.ts";
import { addServe } from "./admin/serve.ts";
import { addArchive } from "./archive/commands.ts";
import { addAttachments } from "./attachments/commands.ts";
import { addErasure } from "./audit/erase.ts";
import { addExport } from "./audit/export.ts";
import { addAuditSearch } from "./audit/search.ts";
import { addVerify } from "./audit/verify.ts";
import { addBulkActions } from "./bulk/commands.ts";
import { addCredentials } from "./credentials/commands.ts";
import { addPlan } from "./deploys/plan.ts";
import { addUpgrade } from "./deploys/upgrade.ts";
import { addEval } from "./evaluation/commands.ts";
import { addFollowUps } from "./follow-ups/commands.ts";
import { addComparisons } from "./forks/compare.ts";
import { addForks } from "./forks/fork.ts";
import { addImport } from "./forks/import.ts";
import { addMemory } from "./memory/commands.ts";
import { addNotifications } from "./notifications/commands.ts";
import { addSpend } from "./spend/commands.ts";
import { addStory } from "./story/commands.ts";
import { addCompensate } from "./tasks/compensate.ts";
import { addDecisions } from "./tasks/decide.ts";
import { addInspection } from "./tasks/inspect.ts";
import { addLists } from "./tasks/lists.ts";
import { addRun } from "./tasks/run.ts";
import { addStats } from "./tasks/stats.ts";
import { addSteering } from "./tasks/steer.ts";
import { addTenants } from "./tenants/commands.ts";
import { addTriggers } from "./triggers/commands.ts";
import { addWorkspaceFiles } from "./workspaces/commands.ts";

export function createProgram(): Command {
  const { version, description } = PACKAGE;
  const program = new Command("perdure").description(description).version(version).exitOverride();
  program.showHelpAfterError("Add --help to see the usage.");
  for (const add of [
    addInit,
    addDoctor,
    addPlan,
    addServe,
    addDemo,
    addRun,
    addLists,
    addInspection,
    addStory,
    addDecisions,
    addSteering,
    addCompensate,
    addUpgrade,
    addBulkActions,
    addAttachments,
    addWorkspaceFiles,
    addForks,
    addComparisons,
    addStats,
    addEval,
    addImport,
    addAuditSearch,
    addVerify,
    addExport,
    addErasure,
    addArchive,
    addMaintenance,
    addMemory,
    addTriggers,
    addFollowUps,
    addSpend,
    addTenants,
    addCredentials,
    addNotifications,
    addDamage,
    addRebuild,
    addMigrateLog,
  ])
    add(program);
  return program;
}
