import type { Json, Message, Task, ToolCall, Update } from "./types.ts";

/** All that has been told of one task. */
export interface TaskView<Result = Json> {
  /** It is null until the task's past has been told. */
  task: Task<Result> | null;
  messages: Message[];
  /** Each call as it stands now, with the revision at which it was first told. */
  calls: (ToolCall & { revision: number })[];
  /** The reply that is being written. */
  draft: string;
}

export const EMPTY_VIEW: TaskView<never> = { task: null, messages: [], calls: [], draft: "" };

export function withUpdate<Result>(view: TaskView<Result>, update: Update<Result>): TaskView<Result> {
  switch (update.type) {
    case "text":
      return { ...view, draft: view.draft + update.text };
    case "withdrawn":
      return { ...view, draft: "" };
    case "message": {
      const { message } = update;
      return { ...view, messages: [...view.messages, message], draft: message.role === "AGENT" ? "" : view.draft };
    }
    case "rejected":
      return { ...view, messages: view.messages.filter(({ revision }) => revision !== update.messageRevision) };
    case "call": {
      const { call, revision } = update;
      const known = view.calls.findLast(({ id }) => id === call.id);
      if (!known) return { ...view, calls: [...view.calls, { ...call, revision }] };
      return { ...view, calls: view.calls.map((each) => (each === known ? { ...known, ...call } : each)) };
    }
    case "task":
      return update.task.erased ? { ...EMPTY_VIEW, task: update.task } : { ...view, task: update.task };
  }
}
