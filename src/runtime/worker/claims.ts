import { workerActor } from "../../domain/core/actor.ts";
import { missingEvent } from "../../domain/log/envelope.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { tenantOf } from "../../domain/log/tenant.ts";
import { claimTask } from "../../domain/task/claim.ts";
import type { NewTaskEvent } from "../../domain/task/events.ts";
import { needsKey } from "../../domain/task/needs.ts";
import { dueAt } from "../../domain/task/policy.ts";
import { type Command, type Decision, decide, type Task } from "../../domain/task/task.ts";
import type { ToolSpec } from "../../domain/task/tool-rules.ts";
import type { Clock } from "../core/clock.ts";
import type { Logger } from "../core/logger.ts";
import type { Deadline } from "../core/retry.ts";
import { decideAndAppend } from "../log/conflicts.ts";
import type { TaskRepository } from "../task/repository.ts";
import type { DueTask } from "./queue.ts";
import type { RunDeps } from "./run.ts";

export interface ClaimDeps {
  id: string;
  tasks: TaskRepository;
  boundTo: RunDeps["boundTo"];
  /** Returns a new object whenever the config has changed. */
  deployment: () => { tools: ReadonlyMap<string, { spec: ToolSpec }> };
  logger: Logger;
  clock: Clock;
}

/** Decides which tasks this worker may take, and writes its claims. */
export class Claims {
  private unrunnable: { deployment: object; versions: Set<string> } | undefined;
  /** For the tasks that `mayTake` has accepted, what features log before the claim. */
  private readonly preludes = new WeakMap<Task, NewTaskEvent[]>();

  constructor(private readonly deps: ClaimDeps) {}

  /** The `needsKey` of tasks that need a tool or model which the present deployment lacks. */
  get unrunnableVersions(): Set<string> {
    const deployment = this.deps.deployment();
    if (this.unrunnable?.deployment !== deployment) this.unrunnable = { deployment, versions: new Set() };
    return this.unrunnable.versions;
  }

  /** `formerOwner` is a worker known to have lost the task. A task held by any other is left alone. */
  async mayTake(task: Task, formerOwner: string | null): Promise<boolean> {
    if (task.claim.worker !== null && task.claim.worker !== formerOwner) return false;
    if ((dueAt(task) ?? Infinity) > this.deps.clock.now() || this.unrunnableVersions.has(needsKey(task))) return false;
    const { features } = this.deps.boundTo(tenantOf(task));
    const missing = (await Promise.all(features.map((feature) => feature.missingFor?.(task) ?? []))).flat();
    if (missing.length === 0) {
      this.preludes.set(task, (await Promise.all(features.map((feature) => feature.beforeClaim?.(task) ?? []))).flat());
      return true;
    }
    this.unrunnableVersions.add(needsKey(task));
    const fields = { taskId: task.id, agent: task.agent, agentVersion: task.agentVersion, missing };
    this.deps.logger.warn(fields, "Tasks of this agent version stay queued until a worker has what is missing");
    return false;
  }

  decide(task: Task): Decision {
    const { id: worker, deployment, clock } = this.deps;
    const tools = [...deployment().tools.values()].filter(({ spec }) => spec.effect === "irreversible");
    const irreversible = new Set(tools.map(({ spec }) => spec.name));
    const prelude = this.preludes.get(task) ?? [];
    const claim: Command = (...given) => [...prelude, ...claimTask({ worker, irreversible })(...given)];
    return decide(task, claim, { now: clock.now(), actor: workerActor(worker) });
  }

  /** Gives undefined if the task turns out not to need this worker, or is damaged. */
  claim({ taskId, owner, revision }: DueTask, deadline: Deadline): Promise<Task | undefined> {
    const { tasks } = this.deps;
    const stream = taskStream(taskId);
    const attempt = async () => {
      const folded = await tasks.load(taskId);
      // The queue has seen events that the stream has lost. Running the task would repeat what those events did.
      if (!folded || folded.head.revision < revision) throw missingEvent(stream, (folded?.head.revision ?? -1) + 1);
      if (!(await this.mayTake(folded.task, owner))) return undefined;
      const claimed = this.decide(folded.task);
      await tasks.save(folded.head, claimed, deadline);
      return claimed.task.claim.worker === null ? undefined : claimed.task;
    };
    const claim = () => decideAndAppend(attempt);
    return tasks.exclusively(taskId, () => tasks.log.unlessDamaged(() => tasks.log.reading(stream, claim)));
  }
}
