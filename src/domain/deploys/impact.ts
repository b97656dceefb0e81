import type { TaskStatus } from "../task/status.ts";
import type { ConfigChange } from "./outline.ts";

/**
 * `STUCK` work cannot go on under the new config, or fails. `CHANGED` work goes on in another way. `STUCK_ALREADY` work
 * cannot go on under the running config either, so the deploy is not to blame.
 */
export const SEVERITIES = ["STUCK", "CHANGED", "STUCK_ALREADY"] as const;
export type Severity = (typeof SEVERITIES)[number];

/** One way in which a deploy would affect a task. */
export interface Impact {
  severity: Severity;
  cause:
    | "missing"
    | "stage"
    | "result"
    | "state"
    | "input"
    | "rules"
    | "model"
    | "delegate"
    | "credential"
    | "replay"
    | "child"
    | "unreadable";
  /** Whole sentences, which are the same for all tasks that are affected alike. */
  reason: string;
  /** Set if it is about one open call. */
  call?: { id: string; tool: string; awaitsApproval: boolean };
}

export interface AffectedTask {
  id: string;
  /** These are null if the task cannot be read. */
  agent: string | null;
  status: TaskStatus | null;
  tenant: string | null;
  /** That of its worst impact. */
  severity: Severity;
  impacts: Impact[];
  /** Whether it could be upgraded after the deploy. If it is outdated then and could not, `upgradeRefusal` says why. */
  canUpgrade: boolean;
  upgradeRefusal: string | null;
}

/** A trigger, or an agent's follow-ups, whose runs would not start. */
export interface AffectedRuns {
  of: "trigger" | "follow-ups";
  name: string;
  tenant: string | null;
  reason: string;
}

export interface TasksPlan {
  /** Null if no server has recorded what it runs. */
  changes: ConfigChange[] | null;
  openTasks: number;
  replayedWorkflows: number;
  /** How many open tasks would have another version of their agent than the deployed one. */
  outdatedTasks: number;
  /** How many tasks the deploy would leave stuck. */
  stuckTasks: number;
  tasks: AffectedTask[];
}

export interface DeployPlan extends TasksPlan {
  runs: AffectedRuns[];
  /** The agents whose tasks would wait, since an MCP server has not listed its tools. */
  waitingAgents: { agent: string; reason: string }[];
}

export function worstOf(impacts: readonly Impact[]): Severity {
  const has = (severity: Severity) => impacts.some((impact) => impact.severity === severity);
  if (has("STUCK")) return "STUCK";
  return has("STUCK_ALREADY") ? "STUCK_ALREADY" : "CHANGED";
}
