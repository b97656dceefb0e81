import { groupsOf } from "../../domain/core/lists.ts";
import { counted } from "../../domain/core/text.ts";
import type { AffectedTask, DeployPlan, Impact, Severity } from "../../domain/deploys/impact.ts";
import type { ConfigChange } from "../../domain/deploys/outline.ts";
import { indented, oneLine, sectioned, table } from "../core/output.ts";

const NOT_RECORDED = "No server has recorded its config, so each task is compared with its own version.";

export function planText(plan: DeployPlan): string {
  const { changes, tasks, runs } = plan;
  const sections = sectioned({
    "Changes to the config": changes ? changes.map(changeText).join("\n") : NOT_RECORDED,
    "Would be stuck": impactsText(tasks, "STUCK"),
    "Would go on differently": impactsText(tasks, "CHANGED"),
    "Stuck already": impactsText(tasks, "STUCK_ALREADY"),
    "Runs that would not start": runs
      .map(({ of, name, tenant, reason }) => `${oneLine(`${of} ${name}`)}${inTenant(tenant)}: ${reason}`)
      .join("\n"),
    "MCP servers": plan.waitingAgents
      .map(({ agent, reason }) => `Tasks of ${agent} would wait. ${oneLine(reason, 500)}`)
      .join("\n"),
  });
  return [sections, summary(plan)].filter(Boolean).join("\n\n");
}

const changeText = ({ part, change, aspects }: ConfigChange) =>
  `${change.padEnd(7)}  ${part}${aspects.length > 0 ? `: ${aspects.join(", ")}` : ""}`;

const inTenant = (tenant: string | null) => (tenant === null ? "" : `, tenant ${oneLine(tenant)}`);

/** Each reason once, with its tasks or calls below it. */
function impactsText(tasks: AffectedTask[], severity: Severity): string {
  const found = tasks.flatMap((task) =>
    task.impacts.filter((impact) => impact.severity === severity).map((impact) => ({ task, impact })),
  );
  return [...groupsOf(found, ({ impact }) => impact.reason)]
    .map(([reason, alike]) => `${reason}\n${indented(table(alike.map(({ task, impact }) => rowOf(task, impact))))}`)
    .join("\n");
}

function rowOf({ id, agent, tenant, status, canUpgrade }: AffectedTask, { severity, cause, call }: Impact) {
  const isMended = canUpgrade && severity !== "CHANGED" && cause !== "child";
  const note = call?.awaitsApproval ? "awaits approval" : isMended ? "can be upgraded" : null;
  return [call?.id ?? id, agent && agent + inTenant(tenant), status, note];
}

function summary({ openTasks, replayedWorkflows, outdatedTasks, stuckTasks, tasks }: DeployPlan): string {
  const changed = tasks.filter(({ severity }) => severity === "CHANGED").length;
  const approvals = tasks.flatMap(({ impacts }) => impacts.filter(({ call }) => call?.awaitsApproval)).length;
  return [
    `Of ${counted(openTasks, "open task")}, ${stuckTasks} would be stuck and ${changed} would go on differently.`,
    approvals > 0 && `${counted(approvals, "pending approval")} would be affected.`,
    replayedWorkflows > 0 && `Replayed ${counted(replayedWorkflows, "workflow")} against the new code.`,
    outdatedTasks > 0 && `${counted(outdatedTasks, "task")} would keep an earlier version until "perdure upgrade".`,
  ]
    .filter(Boolean)
    .join("\n");
}
