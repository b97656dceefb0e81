import { applyVariation } from "../../domain/agent/variation.ts";
import { argumentsRevision } from "../../domain/task/call-payloads.ts";
import { canStillChange } from "../../domain/task/calls.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import type { Task } from "../../domain/task/task.ts";
import { workflowOf } from "../../domain/workflows/state.ts";
import { AgentHistory } from "../agent/history.ts";
import type { LoggedTaskEvent } from "../task/folding.ts";

/** The code is given this many recent events from memory, and reads older ones from the log. */
const RECENT_EVENTS = 64;

/** A workflow's history has no prompt. It keeps the latest events, and those that its open calls point at. */
export class WorkflowHistory extends AgentHistory {
  private version: string | undefined;

  /** Takes the tools of the version that the task has moved to. */
  async takeVersionOf(task: Task, version = task.agentVersion): Promise<void> {
    if (version === this.version) return;
    this.running = applyVariation(await this.versions.get(version), workflowOf(task).variation);
    this.version = version;
  }

  protected override prepareFor(event: LoggedTaskEvent): Promise<void> | void {
    if (event.type === "WorkflowReplayed" || event.type === "WorkflowContinued")
      return this.takeVersionOf(this.task, event.data.agentVersion);
    if (event.type === "TaskForked") this.version = undefined;
    if (event.type !== "ModelRequested") return super.prepareFor(event);
  }

  protected override keep(event: TaskEvent): void {
    if (event.type === "ModelRequested") this.events.set(event.revision, event);
    else super.keep(event);
    if (event.revision % RECENT_EVENTS !== 0) return;
    const needed = this.task.calls
      .filter(canStillChange)
      .flatMap((call) => [call.requestRevision, call.editRevision ?? 0, argumentsRevision(call)]);
    this.forgetBefore(event.revision - RECENT_EVENTS, [0, ...needed]);
  }
}
