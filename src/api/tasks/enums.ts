import type { Priority, WaitReason } from "../../domain/task/events.ts";
import type { TaskKind } from "../../domain/task/fork.ts";
import type { TaskStatus } from "../../domain/task/status.ts";
import type { ForkTools } from "../../domain/task/tool-rules.ts";
import type { TaskMessage } from "../../runtime/agent/reader.ts";
import { enumType } from "../core/scalars.ts";

export const TaskStatusEnum = enumType<TaskStatus>("TaskStatus", "Where a task stands.", {
  QUEUED: "It has work to do, and no worker yet.",
  RUNNING: "A worker holds it.",
  WAITING: "It holds no worker until what `waitingFor` names has come.",
  PAUSED: "It starts nothing until `resumeTask`. If it paused itself, `error` says why.",
  COMPLETED: "The model gave its last reply, or the conversation was closed.",
  FAILED:
    "The model's last reply was a refusal or was cut off, or it failed verification or a stage too often, or it is a fork that diverged.",
  CANCELLED: "It was ended by `cancelTask`.",
});

export const WaitReasonEnum = enumType<WaitReason>("WaitReason", "What a task waits for.", {
  APPROVAL: "`approveToolCall` or `denyToolCall`.",
  INPUT: "A message: the next of a conversation, or the answer to its `question`.",
  RESOLUTION: "`resolveToolCall`, for a call in doubt.",
  BUDGET: "`raiseBudget`, or room under a spend cap.",
  TIMER: "The end of a sleep, or the next attempt at a model or tool.",
  SIGNAL: "`signalTask`.",
  CHILDREN: "The tasks that it delegated to, or its reviewer.",
});

export const PriorityEnum = enumType<Priority>("Priority", "The order in which queued tasks get a worker.", {
  URGENT: "First.",
  HIGH: "Second.",
  NORMAL: "The default.",
  LOW: "Last.",
});

export const MessageRoleEnum = enumType<TaskMessage["role"]>("MessageRole", "Who said it.", {
  USER: "The goal, or a message sent to the task.",
  AGENT: "The text of a model's reply, or a question that it asked.",
});

export const TaskKindEnum = enumType<TaskKind>("TaskKind", "What a task is for.", {
  REAL: "It acts on the world.",
  REHEARSAL: "A RECORDED or SIMULATED fork, or a task that is simulated from its start.",
  IMPORTED: "A record of a run from elsewhere.",
  MEMORY: "A model's work on an agent's memory.",
});

export const ForkToolsEnum = enumType<ForkTools>("ForkTools", "What a fork does about tool calls.", {
  RECORDED: "It answers from the parent's results, and stops at a call that the parent never made.",
  SIMULATED: "It goes on from there: it runs read tools and only pretends to run the others.",
  LIVE: "It runs tools, under fresh approvals.",
});
