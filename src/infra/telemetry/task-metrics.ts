import { LRUCache } from "lru-cache";
import { Counter, Histogram, type Registry } from "prom-client";
import { billedUsageOf } from "../../domain/agent/billing.ts";
import type { Instant } from "../../domain/core/time.ts";
import { DOMAIN } from "../../domain/features.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import type { Task } from "../../domain/task/task.ts";
import { upTo } from "../../runtime/core/cache-size.ts";
import type { Change } from "../../runtime/task/repository.ts";

const BUCKETS = [0.005, 0.025, 0.1, 0.25, 1, 2.5, 5, 10, 30, 60, 180, 600];

const ERRORS: Partial<Record<TaskEvent["type"], string>> = {
  ModelFailed: "model",
  ToolCallRejected: "call_rejected",
  ToolCallInterrupted: "call_interrupted",
  ToolCallFailed: "call_failed",
  ToolCallDoubted: "call_in_doubt",
  VerificationFailed: "verification",
  StageFailed: "stage_failed",
  TaskFailed: "task_failed",
};

/** Registers the metrics of tasks, and returns a function that updates them for each stored change. */
export function taskMetrics(registry: Registry): (change: Change) => void {
  const counter = (name: string, help: string, labelNames: string[]) =>
    new Counter({ name: `perdure_${name}_total`, help, labelNames, registers: [registry] });
  const histogram = (name: string, help: string, labelNames: string[]) =>
    new Histogram({
      name: `perdure_${name}_duration_seconds`,
      help,
      labelNames,
      buckets: BUCKETS,
      registers: [registry],
    });
  const events = counter("events", "Task events stored.", ["type"]);
  const tokens = counter("tokens", "Tokens of model calls.", ["agent", "model", "direction"]);
  const cost = counter("cost_usd", "Cost of model calls.", ["agent", "model"]);
  const errors = counter("errors", "Failures of models, tool calls and tasks.", ["agent", "kind"]);
  const stepTime = histogram("step", "From a model request until its calls have ended or wait for someone.", ["agent"]);
  const modelTime = histogram("model", "From a model request to its reply.", ["model"]);
  const requestedAt = new LRUCache<string, Instant>(upTo(20_000));

  function observe({ id, agent, imported }: Task, event: TaskEvent): void {
    events.inc({ type: event.type });
    // An import's calls were made elsewhere.
    if (imported) return;
    const kind = event.type === "TaskPaused" && event.data.cause !== "request" ? "task_paused" : ERRORS[event.type];
    if (kind) errors.inc({ agent, kind });
    const began = requestedAt.get(id);
    const seconds = began === undefined ? undefined : Math.max(0, event.at - began) / 1000;
    const billed = billedUsageOf(event);
    if (billed) {
      const { model, usage } = billed;
      tokens.inc({ agent, model, direction: "input" }, usage.inputTokens);
      tokens.inc({ agent, model, direction: "output" }, usage.outputTokens);
      cost.inc({ agent, model }, usage.costUsd ?? 0);
    }
    if ((event.type === "ModelReplied" || event.type === "SummaryWritten") && seconds !== undefined)
      modelTime.observe({ model: event.data.model }, seconds);
    if (DOMAIN.events[event.type]?.endsStep && seconds !== undefined) stepTime.observe({ agent }, seconds);
    if (event.type === "ModelRequested") requestedAt.set(id, event.at);
    else if (DOMAIN.events[event.type]?.endsStep || event.type === "ModelFailed" || event.type === "TaskClaimed")
      requestedAt.delete(id);
  }

  return (change) => {
    for (const event of change.events) observe(change.task, event);
  };
}
