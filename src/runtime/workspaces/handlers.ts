import { hasCode, messageOf } from "../../domain/core/errors.ts";
import { isDryRun } from "../../domain/task/fork.ts";
import { needsOf } from "../../domain/task/needs.ts";
import type { Command, Task } from "../../domain/task/task.ts";
import { ONE_APPROVER, stricterRule } from "../../domain/task/tool-rules.ts";
import { holdChecks, recordWorkspaceFailure } from "../../domain/workspaces/commands.ts";
import { historyOf } from "../agent/history.ts";
import type { AgentVersions } from "../agent/versions.ts";
import type { CodeHost } from "../tools/code-host.ts";
import type { Deployment } from "../tools/deployment.ts";
import type { Attempt } from "../tools/executor.ts";
import { contextOf } from "../tools/task-context.ts";
import type { RunFeature, WorkerFeature } from "../worker/feature.ts";
import { planJob } from "../worker/jobs.ts";
import type { ReportOutcome, UnitOfWork } from "../worker/unit-of-work.ts";
import type { WorkspaceSettings } from "./ports.ts";
import { approvalOfCall, type SessionDeps, WorkspaceSession } from "./session.ts";
import { removeIfDone } from "./sweep.ts";

interface WorkspaceDeps extends SessionDeps {
  versions: AgentVersions;
  deployment: () => Deployment;
}

export function workspacesWorker(deps: WorkspaceDeps): WorkerFeature {
  return {
    missingFor: async (task) => missingWorkspace(task, deps.deployment()),
    joinRun: (task) => (task.workspace ? workspaceRun(isDryRun(task) ? ISOLATED : {}, deps) : undefined),
  };
}

export function missingWorkspace(task: Task, { code }: Deployment): string[] {
  const isGone = task.workspace && needsOf(task) === "everything" && !code.get(task.agent)?.workspace;
  return isGone ? [`the workspace of ${task.agent}`] : [];
}

/** A dry run restores no state outside its folder, and restarts no background command. */
const ISOLATED = { snapshot: undefined, restore: undefined, isolated: true };

function workspaceRun(overrides: Partial<WorkspaceSettings>, deps: WorkspaceDeps): RunFeature {
  /** Set once this claim has begun to open the workspace. */
  let session: WorkspaceSession | undefined;

  async function open(unit: UnitOfWork, task: Task, abort: AbortSignal): Promise<Command> {
    const deployed = deps.deployment().code.get(task.agent)?.workspace;
    if (!deployed) throw new Error("It is no longer in the config.");
    // The shell's approval rule assumed the network that the task began with. In a dry run only the setup script has
    // one.
    const mayConnect = historyOf(unit).agent.workspace?.network && !overrides.isolated;
    const network = deployed.network === true && !mayConnect ? "setup" : deployed.network;
    await session?.close();
    const context = await contextOf(deps.log, task, unit.eventAt(0));
    session = await WorkspaceSession.create(task, { ...deployed, ...overrides, network }, context, deps);
    return session.open(task, abort);
  }

  return {
    handlers: {
      openWorkspace(unit, action) {
        const { task } = unit;
        const job = async (abort: AbortSignal, report: ReportOutcome) => {
          try {
            report(await open(unit, task, abort));
          } catch (error) {
            if (hasCode(error, "UNAVAILABLE") || abort.aborted) throw error;
            report(recordWorkspaceFailure(deps.id, messageOf(error)));
          }
        };
        planJob(unit, action, job, { blocksTask: true });
      },
    },

    amendAttempt(attempt, unit, call) {
      const { tool, scope } = attempt;
      const approval = stricterRule(attempt.verdict.approval, reachesNetwork(attempt) ? ONE_APPROVER : null);
      const verdict = { ...attempt.verdict, approval };
      if (!session || !unit.task.workspace?.open || call.undoes !== null) return { ...attempt, verdict };
      const access = { exclusive: tool.spec.reach === "workspace", effect: verdict.effect };
      const host = session.hostFor(access, approvalOfCall(scope.call));
      return { ...attempt, verdict, host, scope: { ...scope, folder: session.folder } };
    },

    checkHost: (task, reply) => session && hostForChecks(session, task, reply),
    filesChangedAt: ({ workspace }) => workspace?.snapshot?.revision ?? 0,

    /** Takes a last snapshot, of what background commands have changed. */
    lastJob({ workspace, lifecycle }) {
      const dirty = session?.isDirty && workspace?.open && !lifecycle.ending ? session : undefined;
      return dirty && ((abort, report) => dirty.settle(abort, report));
    },

    /** The session closes before the run ends, so that the next claim here meets none of its processes. */
    async close(task) {
      await session?.close();
      if (task) await removeIfDone(deps.folders, task);
    },
  };
}

/** A shell with the host's network needs approval, unless the config says what it needs. */
function reachesNetwork({ tool: { spec }, scope: { agent, deployment } }: Attempt): boolean {
  const isShell = spec.name === "shell" && spec.reach === "workspace";
  return (
    isShell &&
    agent.workspace?.network === true &&
    deployment.code.get(agent.name)?.workspace?.shellApproval === "unset"
  );
}

/** A check that would run a command unconfined pauses the task, whatever it then finds. */
function hostForChecks(session: WorkspaceSession, task: Task, reply: number): CodeHost {
  // The refusal is kept apart from the check's result, since a check may catch the error.
  let refused: string | undefined;
  const host = session.hostFor(
    { exclusive: true, effect: "idempotent" },
    {
      given: task.workspace?.checks === "allowed",
      refuse(problem) {
        refused = problem;
        return new Error(problem);
      },
    },
  );
  return {
    context: host.context,
    perform: (run) =>
      host.perform({
        ...run,
        record: (result) =>
          refused === undefined || run.abort.aborted ? run.record(result) : holdChecks(reply, refused),
      }),
  };
}
