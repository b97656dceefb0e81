import type { Message, Task, ToolCall, Update } from "./types.ts";

/** What the subscription `taskProgress` sends. */
export interface Progress<Result> {
  revision: number;
  message: Message | null;
  rejected: number | null;
  calls: ToolCall[];
  task: Task<Result> | null;
  delta: { revision: number; offset: number; text: string; withdrawn: boolean } | null;
}

export const hasEnded = ({ status }: Pick<Task, "status">): boolean =>
  status === "COMPLETED" || status === "FAILED" || status === "CANCELLED";

/**
 * Gives a function that turns progress into updates. A new connection tells the draft and the task again from the start,
 * so it remembers what it has passed on.
 */
export function updateReader<Result>(): (progress: Progress<Result>) => Generator<Update<Result>> {
  let draft = { revision: -1, text: "" };
  let toldTask = "";
  return function* ({ revision, message, rejected, calls, task, delta }) {
    function* withdraw(): Generator<Update<Result>> {
      if (draft.text !== "") yield { type: "withdrawn", revision };
      draft = { revision: -1, text: "" };
    }
    if (delta) {
      if (delta.withdrawn || delta.revision !== draft.revision) yield* withdraw();
      const text = delta.text.slice(draft.text.length - delta.offset);
      draft = { revision: delta.revision, text: draft.text + text };
      if (text !== "") yield { type: "text", revision, text };
    }
    if (message?.role === "AGENT") {
      // A logged reply may have lost the blanks around it.
      const [begun, whole] = [draft.text.trimStart(), message.text ?? ""];
      const goesOn = begun !== "" && (whole.trimStart().startsWith(begun) || whole.trim() === begun.trim());
      if (!goesOn) yield* withdraw();
      const text = goesOn ? whole.trimStart().slice(begun.length) : whole;
      if (text !== "") yield { type: "text", revision, text };
      draft = { revision: -1, text: "" };
    }
    if (message) yield { type: "message", revision, message };
    if (rejected !== null) yield { type: "rejected", revision, messageRevision: rejected };
    for (const call of calls) yield { type: "call", revision, call };
    if (!task) return;
    const standing = JSON.stringify([task.revision, task.pendingApprovals, task.openQuestions, task.stalled]);
    if (standing !== toldTask) yield { type: "task", revision, task };
    toldTask = standing;
  };
}
