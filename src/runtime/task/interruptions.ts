import type { Task } from "../../domain/task/task.ts";
import type { Bus } from "../cluster/ports.ts";

/** A worker does not follow the log. Whoever appends to a task that a worker may hold tells it, without the events. */

const TOPIC = "task interrupted";

export function announceInterruption(bus: Bus, { id, revision }: Task): void {
  bus.publish(TOPIC, [id, revision]);
}

export function onInterruption(bus: Bus, listener: (taskId: string, revision: number) => void): () => void {
  return bus.on(TOPIC, (payload) => Array.isArray(payload) && listener(String(payload[0]), Number(payload[1])));
}
