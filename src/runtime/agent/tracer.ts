import type { ModelSettings } from "../../domain/agent/definition.ts";
import type { ModelResponse } from "../../domain/agent/model-requests.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Tracer } from "../worker/tracer.ts";

export interface AgentTracer extends Tracer {
  modelCall(task: Task, model: ModelSettings, work: () => Promise<ModelResponse>): Promise<ModelResponse>;
}

export const NO_TRACER: AgentTracer = {
  run: (_task, work) => work(),
  modelCall: (_task, _model, work) => work(),
  toolCall: (_task, _call, work) => work(),
};
