import type { NewTaskEvent } from "../../domain/task/events.ts";
import type { ActionOf, Actions, ScheduledAction } from "../../domain/task/policy.ts";
import type { Task } from "../../domain/task/task.ts";
import type { History } from "../task/history.ts";
import type { PendingEffect, UnitOfWork } from "./unit-of-work.ts";

/** Adds one of the policy's actions to the unit of work. It touches nothing outside the log: that is left to effects. */
export type Handlers = { [Kind in keyof Actions]?: (unit: UnitOfWork, action: ActionOf<Kind>) => unknown };

/** What a feature adds to the worker. */
export interface WorkerFeature {
  /** What the task needs and this process lacks. Such a task is left for another worker. */
  missingFor?(task: Task): Promise<string[]>;
  /** Events that go before the task's claim. */
  beforeClaim?(task: Task): Promise<NewTaskEvent[]>;
  /** Called once for each claim. This is where a feature chooses what it does for that kind of task. */
  joinRun?(task: Task): RunFeature | undefined;
}

/** What a feature adds to one run of one task. Features that others build on declare more hooks in it. */
export interface RunFeature {
  /** A handler replaces an earlier feature's handler for the same kind of action. */
  handlers?: Handlers;
  /** Arranges for a job that the action has to wait for, and returns true if there is one. */
  insteadOfAction?(unit: UnitOfWork, action: ScheduledAction): boolean;
  /** Replaces the plain history of the run, or an earlier feature's. */
  history?: History;
  /** Work that must be done before the task ends or is released. */
  lastJob?(task: Task): PendingEffect["perform"] | undefined;
  /** Called once a unit of work has been stored and its effects have begun. */
  afterCommit?(task: Task, isWindingDown: boolean): void;
  /** Called when the run is over. */
  close?(task: Task | undefined): Promise<void> | void;
}

export function handlerFor({ run }: UnitOfWork, { kind }: ScheduledAction) {
  const handler = run.features.findLast(({ handlers }) => handlers?.[kind])?.handlers?.[kind];
  if (!handler) throw new Error(`No feature handles the action "${kind}".`);
  return handler as (unit: UnitOfWork, action: ScheduledAction) => unknown;
}
