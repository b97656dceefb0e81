import { asObject } from "../../domain/core/json.ts";
import { asText } from "../../domain/core/text.ts";
import { cancelForErasure, isActive, pausedBecause, pauseIfActive } from "../../domain/task/lifecycle.ts";
import { dueActions } from "../../domain/task/policy.ts";
import type { Command, Task } from "../../domain/task/task.ts";
import {
  acceptInput,
  confirmReplay,
  failWorkflow,
  suspendWorkflow,
  versionForOpenTask,
} from "../../domain/workflows/commands.ts";
import { workflowOf } from "../../domain/workflows/state.ts";
import { checkInput } from "../agent/input.ts";
import { retryWhileUnavailable } from "../core/retry.ts";
import type { RunFeature, WorkerFeature } from "../worker/feature.ts";
import type { UnitOfWork } from "../worker/unit-of-work.ts";
import { Execution } from "./execution.ts";
import { WorkflowHistory } from "./history.ts";
import { Planner, type PlannerDeps } from "./planner.ts";
import { Mismatch } from "./requests.ts";

/** How long the code may wait for something other than `flow`, while it has asked for nothing. */
const PATIENCE_MS = 300_000;
/** How long the code must have been quiet before it counts as waiting. Agents' libraries use timers of their own. */
const QUIET_MS = { plain: 100, withModels: 1000 };

export function workflowsWorker(deps: PlannerDeps): WorkerFeature {
  return { joinRun: (task) => (task.workflow ? new WorkflowRun(task.id, deps).feature : undefined) };
}

interface Running {
  execution: Execution;
  planner: Planner;
  /** The version that the task has under this code. */
  version: string;
}

/**
 * Runs a workflow's code for one claim. Two things take turns: a job gives the code the events that have been stored,
 * and the handler plans what the code has asked for since.
 */
class WorkflowRun {
  private readonly history: WorkflowHistory;
  private running: Running | undefined;
  private isWindingDown = false;

  constructor(
    taskId: string,
    private readonly deps: PlannerDeps,
  ) {
    this.history = new WorkflowHistory(deps.log, taskId, deps.versions);
  }

  get feature(): RunFeature {
    return {
      history: this.history,
      handlers: { runWorkflow: (unit) => this.plan(unit) },
      afterCommit: (task, isWindingDown) => this.afterCommit(task, isWindingDown),
      close: () => this.stop(),
    };
  }

  private async plan(unit: UnitOfWork): Promise<void> {
    const { since } = workflowOf(unit.task);
    if (since === null) return void unit.apply(await this.inputCommand(unit));
    const running =
      this.running?.execution.since === since && !this.running.execution.closed.aborted ? this.running : undefined;
    const waitMs = running ? await this.planRequests(unit, running) : 0;
    if (!dueActions(unit.task, unit.now).some(({ kind }) => kind === "runWorkflow")) return;
    unit.effects.push({
      revision: unit.task.revision,
      job: "runWorkflow",
      perform: async (abort, report) => report(await this.advance(waitMs, abort)),
    });
  }

  private async inputCommand({ task }: UnitOfWork): Promise<Command> {
    const { reader, deployment, clock } = this.deps;
    const { goal = "", input } = asObject((await reader.eventAt(task.id, task.goalRevision))?.content);
    const checked = await checkInput(deployment(), task.agent, { goal: asText(goal), input }, clock);
    return "problem" in checked ? failWorkflow("input", checked.problem) : acceptInput(checked.input);
  }

  /** Gives how long the job may then wait for news. */
  private async planRequests(unit: UnitOfWork, { execution, planner, version }: Running): Promise<number> {
    const isJustMatched = unit.apply(confirmReplay(unit.worker, version)) !== undefined;
    await this.history.takeVersionOf(unit.task);
    // What the calls have had waiting, such as an answer, comes before anything new.
    if (isJustMatched) return 0;
    const standstill = await planner.plan(unit);
    const untilMs = (standstill.until ?? Infinity) - unit.now;
    const isBehind = execution.revision < unit.task.revision;
    if (!isActive(unit.task.lifecycle) || isBehind || planner.isBusy(unit, standstill)) return untilMs;

    const isStray = execution.open.isEmpty && !execution.open.ending;
    const neededMs = isStray ? PATIENCE_MS : QUIET_MS[execution.usesModels ? "withModels" : "plain"];
    const leftMs = execution.activeAt + neededMs - this.deps.clock.elapsedMs();
    if (leftMs > 0) return leftMs;
    const stray = `The code ${execution.open.describe()}. Move that into a flow.step, then resume the task.`;
    unit.apply(isStray ? () => [pausedBecause("replay", stray)] : suspendWorkflow(standstill));
    return untilMs;
  }

  /** Waits for news, and gives the code what has been stored. It gives the command that pauses the task, if it must. */
  private async advance(waitMs: number, abort: AbortSignal): Promise<Command> {
    const { history, deps } = this;
    try {
      if (this.running?.execution.closed.aborted !== false) {
        const obstacle = await retryWhileUnavailable(deps.clock, abort, () => this.begin(history.task));
        if (obstacle) return obstacle;
      }
      const execution = this.running?.execution;
      if (!execution || this.isWindingDown) return () => [];
      const closed = execution.within(abort);
      if (waitMs > 0 && execution.revision === history.head.revision) await execution.notifier.wait(waitMs, closed);
      await retryWhileUnavailable(deps.clock, closed, () => execution.advanceTo(history.head.revision)).catch(
        (error) => {
          if (!closed.aborted) throw error;
        },
      );
      return () => [];
    } catch (error) {
      this.stop();
      if (abort.aborted) return () => [];
      if (!(error instanceof Mismatch)) throw error;
      const advice = "Put the earlier code back, or keep it for open tasks with flow.changed. Then resume the task.";
      return pauseIfActive(
        "replay",
        `The workflow's code does not match this task's history. ${error.message} ${advice}`,
      );
    }
  }

  private async begin(task: Task): Promise<Command | undefined> {
    const { log, limits, deployment, versions } = this.deps;
    const [deployed, code] = [deployment().agents.get(task.agent), deployment().code.get(task.agent)?.workflow];
    if (!deployed || !code)
      return pauseIfActive("config", `The config has no workflow ${task.agent}. Put it back, then resume the task.`);
    const version = await versions.register(versionForOpenTask(await versions.get(task.agentVersion), deployed));
    const execution = await Execution.of(task, {
      log,
      limits,
      code,
      recent: this.history.eventAt,
      patienceMs: PATIENCE_MS,
    });
    if (!execution) return cancelForErasure();
    this.running = { execution, version, planner: new Planner(execution, deployed, this.deps) };
    return undefined;
  }

  private afterCommit(task: Task, isWindingDown: boolean): void {
    this.isWindingDown = isWindingDown;
    if (!this.running) return;
    const { execution, planner } = this.running;
    const isHalted = isWindingDown || !isActive(task.lifecycle);
    planner.isHalted = isHalted;
    if (isHalted) planner.models.releaseSlots();
    const hasOnlyCode = isHalted && !planner.hasWorkUnderWay(task);
    if (task.lifecycle.ending || workflowOf(task).since !== execution.since || hasOnlyCode) this.stop();
    else if (isHalted || execution.revision < task.revision) execution.notifier.notify();
  }

  private stop(): void {
    this.running?.execution.close();
    this.running?.planner.models.releaseSlots();
    this.running = undefined;
  }
}
