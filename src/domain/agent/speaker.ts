import type { TaskEvent } from "../task/events.ts";

export type Speaker = "USER" | "AGENT";

/** Who speaks in the event, if it is a message. */
export function speakerOf({ type, data }: TaskEvent): Speaker | null {
  if (type === "TaskStarted" || type === "MessageReceived" || (type === "TaskForked" && data.editsGoal)) return "USER";
  return (type === "ModelReplied" && data.hasText) || (type === "WaitBegan" && data.reason === "INPUT")
    ? "AGENT"
    : null;
}
