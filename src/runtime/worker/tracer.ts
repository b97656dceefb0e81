import type { ModelSettings } from "../../domain/agent/definition.ts";
import type { Answer } from "../../domain/agent/model-requests.ts";
import type { Outcome } from "../../domain/task/call-attempts.ts";
import type { Task } from "../../domain/task/task.ts";

/** Wraps work in spans. Those that the work begins are its children. */
export interface Tracer {
  run(task: Task, work: () => Promise<void>): Promise<void>;
  modelCall(task: Task, model: ModelSettings, work: () => Promise<Answer>): Promise<Answer>;
  toolCall(task: Task, call: { id: string; tool: string }, work: () => Promise<Outcome>): Promise<Outcome>;
}

export const NO_TRACER: Tracer = {
  run: (_task, work) => work(),
  modelCall: (_task, _model, work) => work(),
  toolCall: (_task, _call, work) => work(),
};
