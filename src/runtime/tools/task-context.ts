import { copyOf } from "../../domain/core/json.ts";
import { tenantOf } from "../../domain/log/tenant.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Log } from "../log/log.ts";
import type { TaskContext } from "./contract.ts";

/** The trusted values for tools and approval rules, from the task's first event. */
export async function contextOf(log: Log, task: Task, first: TaskEvent | undefined): Promise<TaskContext> {
  const subject = await log.subjectOf(task);
  const tenant = await log.tenantName(tenantOf(task));
  const context = first?.type === "TaskStarted" ? first.content?.context : null;
  return {
    taskId: task.id,
    subject: subject?.name ?? null,
    ...(tenant !== null && { tenant }),
    context: copyOf(context ?? null),
  };
}
