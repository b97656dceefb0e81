import { type AgentDefinition, toolNamed } from "../../domain/agent/definition.ts";
import { truncate } from "../../domain/core/text.ts";
import type { Instant } from "../../domain/core/time.ts";
import type { Measure } from "../../domain/task/budget-limits.ts";
import { requestCalls, withdrawCalls } from "../../domain/task/call-attempts.ts";
import { isOpen } from "../../domain/task/calls.ts";
import { isDryRun } from "../../domain/task/fork.ts";
import { isActive } from "../../domain/task/lifecycle.ts";
import { scheduledActions } from "../../domain/task/policy.ts";
import type { Task } from "../../domain/task/task.ts";
import { WAIT_TOOL_NAMES } from "../../domain/task/wait-tools.ts";
import { isExecuting } from "../../domain/task/waits.ts";
import { completeWorkflow, continueWorkflow, failWorkflow, takeChange } from "../../domain/workflows/commands.ts";
import { limitsHolding, maySpendTheRest, withdrawableCalls } from "../../domain/workflows/policy.ts";
import { historyOf } from "../agent/history.ts";
import type { AgentVersions } from "../agent/versions.ts";
import type { TaskReader } from "../task/reader.ts";
import { MESSAGE_MAX_BYTES } from "../tools/executor.ts";
import type { UnitOfWork } from "../worker/unit-of-work.ts";
import { DryRun } from "./dry-run.ts";
import type { Execution } from "./execution.ts";
import { ModelCalls, type ModelCallsDeps } from "./model-calls.ts";
import type { CallRequest, Ending, StepRequest } from "./requests.ts";
import { stepId } from "./requests.ts";
import { runStep, type StepDeps } from "./steps.ts";

export type PlannerDeps = StepDeps & ModelCallsDeps & { reader: TaskReader; versions: AgentVersions };

/** The most calls, steps and model requests that are under way at once, of each kind. Further ones wait their turn. */
const AT_ONCE_MAX = 128;
/** The most timers, signals and questions that a task waits for at once, and the most other calls that it has open. */
const WAITS_MAX = 1000;
/** A wait that ends this soon is sat out, which is cheaper than a replay. */
const SHORT_WAIT_MS = 1000;

/** What keeps the code from going on, when nothing of it is under way. */
export interface Standstill {
  until: Instant | null;
  spent: (Measure | "cap")[];
}

/**
 * Turns what one execution's code has asked for into events and effects. A unit of work may be thrown away, so planning
 * changes nothing: a request counts as made once the execution has been given its event, or its effect has begun.
 */
export class Planner {
  readonly models: ModelCalls;
  /** Set while the task is paused or its worker is stopping, when no step is to be tried again. */
  isHalted = false;
  /** The steps that have begun, until the code is given their outcomes. */
  private readonly running = new Set<StepRequest>();
  /** How many of them have no stored outcome yet. */
  private atWork = 0;
  private readonly dryRun: DryRun;

  constructor(
    private readonly execution: Execution,
    /** The workflow as it was deployed when the execution began. */
    private readonly deployed: AgentDefinition,
    private readonly deps: PlannerDeps,
  ) {
    this.models = new ModelCalls(execution, deps);
    this.dryRun = new DryRun(deps.reader);
  }

  async plan(unit: UnitOfWork): Promise<Standstill> {
    const { open } = this.execution;
    const standstill: Standstill = { until: null, spent: [] };
    for (const step of this.running) if (!open.steps.has(stepId(step))) this.running.delete(step);
    for (const [key, name] of open.changes) unit.apply(takeChange(key, name));
    const hasRequested = open.ending?.kind !== "threw" && this.planCalls(unit, standstill);
    if (!isActive(unit.task.lifecycle)) return standstill;
    if (open.ending) {
      if (!hasRequested) await this.planEnding(unit, open.ending, standstill);
      return standstill;
    }
    await this.planModels(unit, standstill);
    if (isActive(unit.task.lifecycle)) await this.planSteps(unit, standstill);
    return standstill;
  }

  /** Whether a step or a model is at work, whose outcome is worth waiting for even if the task is to stop. */
  hasWorkUnderWay({ billing }: Task): boolean {
    return this.atWork > 0 || billing.unbilled.length > 0;
  }

  /** Whether the worker has something to do or to wait for, now or in a moment. */
  isBusy({ task, now, effects }: UnitOfWork, { until }: Standstill): boolean {
    const isSoon = (at: Instant | null) => at !== null && at <= now + SHORT_WAIT_MS;
    return (
      effects.length > 0 ||
      (!this.execution.open.ending && (this.running.size > 0 || this.models.awaitsSlot)) ||
      task.billing.unbilled.length > 0 ||
      task.calls.some((call) => isExecuting(task, call)) ||
      isSoon(until) ||
      scheduledActions(task).some(({ kind, at }) => kind !== "runWorkflow" && isSoon(at))
    );
  }

  private planCalls(unit: UnitOfWork, { spent }: Standstill): boolean {
    const { task, worker } = unit;
    const { newCalls } = this.execution.open;
    if (newCalls.size === 0) return false;
    const open = task.calls.filter(isOpen);
    const others = open.filter(({ tool }) => !WAIT_TOOL_NAMES.includes(tool ?? ""));
    const atWork = others.filter(({ status }) => status === "PENDING" || status === "RUNNING");
    let room = Math.min(AT_ONCE_MAX - atWork.length, WAITS_MAX - others.length);
    let waits = open.length - others.length;
    const batch: CallRequest[] = [];
    for (const request of newCalls) {
      const isWait = WAIT_TOOL_NAMES.includes(request.name);
      if (batch.length === AT_ONCE_MAX) break;
      if (!isWait && room <= 0) continue;
      const holding = isWait ? [] : limitsHolding(task, request.name === "delegate" ? "model" : "call");
      spent.push(...holding.filter((measure) => !spent.includes(measure)));
      if (holding.length > 0) continue;
      batch.push(request);
      if (isWait) waits++;
      else room--;
    }
    if (waits > WAITS_MAX) {
      const advice =
        "A wait that has lost a race stays open, so give flow.signal a timeout, or use flow.continueAsNew.";
      return !unit.apply(failWorkflow("waits", `A workflow has at most ${WAITS_MAX} waits open at once. ${advice}`));
    }
    const { agent } = historyOf(unit);
    const calls = batch.map(({ name, input }) => {
      const [deployedName = name] = name.endsWith("*") ? [] : (this.deps.deployment().expandTool(name) ?? []);
      return { name, input, tool: toolNamed(agent, deployedName)?.name ?? null };
    });
    return unit.apply(requestCalls(worker, task.model.steps + 1, calls)) !== undefined;
  }

  private async planModels(unit: UnitOfWork, standstill: Standstill): Promise<void> {
    for (const request of this.execution.open.models) {
      const { billing, lifecycle } = unit.task;
      if (request.sentAt !== null) continue;
      if (billing.unbilled.length >= AT_ONCE_MAX || !isActive(lifecycle)) break;
      if (maySpendTheRest(unit.task, this.execution.replies)) return this.models.releaseSlots();
      const { retryAt } = request.retry;
      if (retryAt !== null && retryAt > unit.now) standstill.until = Math.min(standstill.until ?? Infinity, retryAt);
      else if (this.isHeld(unit, standstill) || !(await this.models.plan(unit, request))) {
        this.isHeld(unit, standstill);
        return this.models.releaseSlots();
      }
    }
  }

  /** Whether a limit or a cap keeps the task from asking a model. If so, the standstill says which. */
  private isHeld({ task, now }: UnitOfWork, standstill: Standstill): boolean {
    const { cap, unbilled } = task.billing;
    const holding: Standstill["spent"] = limitsHolding(task, "model", unbilled.length + this.running.size);
    if (cap && cap.until > now) {
      holding.push("cap");
      standstill.until = Math.min(standstill.until ?? Infinity, cap.until);
    }
    standstill.spent = [...new Set([...standstill.spent, ...holding])];
    return holding.length > 0;
  }

  private async planSteps(unit: UnitOfWork, standstill: Standstill): Promise<void> {
    const { task } = unit;
    const { execution, running } = this;
    const underWay = running.size + task.billing.unbilled.length;
    const ready: StepRequest[] = [];
    for (const step of execution.open.steps.values()) {
      if (running.size + ready.length >= AT_ONCE_MAX) break;
      if (running.has(step)) continue;
      const holding = limitsHolding(task, "step", underWay + (isDryRun(task) ? 0 : ready.length));
      standstill.spent = [...new Set([...standstill.spent, ...holding])];
      if (holding.length > 0) break;
      ready.push(step);
    }
    if (!isDryRun(task)) return void unit.effects.push(...ready.map((step) => this.stepEffect(unit, step)));
    const isQuiet =
      underWay === 0 && execution.revision === task.revision && !task.calls.some((call) => isExecuting(task, call));
    const step = isQuiet ? await this.dryRun.advance(unit, ready) : undefined;
    if (step) unit.effects.push(this.stepEffect(unit, step));
  }

  private stepEffect({ task }: UnitOfWork, step: StepRequest): UnitOfWork["effects"][number] {
    return {
      revision: task.revision,
      perform: async (abort, report) => {
        this.running.add(step);
        this.atWork++;
        const record = await runStep(this.deps, task, step, this.execution.within(abort), () => this.isHalted);
        if (!record) this.running.delete(step);
        report(record ?? (() => []), () => this.atWork--);
        if (!record) this.execution.notifier.notify();
      },
    };
  }

  /** The code's end takes effect once every call that may be changing something has its outcome. */
  private async planEnding(unit: UnitOfWork, ending: Ending, standstill: Standstill): Promise<void> {
    unit.apply(withdrawCalls(withdrawableCalls(unit.task)));
    const { calls, delegation } = unit.task;
    if (calls.some(isOpen) || delegation.children.length > 0) return;
    if (ending.kind === "threw")
      return void unit.apply(failWorkflow("code", truncate(ending.message, MESSAGE_MAX_BYTES)));
    if (ending.kind === "returned") return void unit.apply(completeWorkflow(ending.value));
    standstill.spent = limitsHolding(unit.task, "call");
    if (standstill.spent.length > 0) return;
    unit.apply(continueWorkflow(await this.deps.versions.register(this.deployed), ending.value, ending.now));
  }
}
