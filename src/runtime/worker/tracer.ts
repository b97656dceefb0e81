import type { Outcome } from "../../domain/task/call-attempts.ts";
import type { Task } from "../../domain/task/task.ts";

/** Wraps work in spans. Spans that the work begins become their children. */
export interface Tracer {
  run(task: Task, work: () => Promise<void>): Promise<void>;

  toolCall(task: Task, call: { id: string; tool: string }, work: () => Promise<Outcome>): Promise<Outcome>;
}
