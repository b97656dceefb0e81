import { DOMAIN } from "../../domain/features.ts";
import type { Logger } from "../../runtime/core/logger.ts";
import type { Change } from "../../runtime/task/repository.ts";

/** The fields of an event's data that may be logged. Audit fields are a model's text, and are not among them. */
const FIELDS = [
  "worker",
  "model",
  "kind",
  "status",
  "call",
  "tool",
  "attempt",
  "cause",
  "contradicts",
  "stage",
  "child",
];

/** Logs one line for each stored event, at the level that its type declares, or else at debug. */
export function logChange(logger: Logger, { task, events }: Change): void {
  for (const { type, revision, data } of events) {
    const level = DOMAIN.events[type]?.logLevel ?? "debug";
    if (logger.isLevelEnabled?.(level) === false) continue;
    const details = Object.entries(data).filter(([field]) => FIELDS.includes(field));
    logger[level]({ taskId: task.id, agent: task.agent, revision, ...Object.fromEntries(details) }, type);
  }
}
