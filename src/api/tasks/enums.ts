import type { Priority, WaitReason } from "../../domain/task/events.ts";
import type { TaskKind } from "../../domain/task/fork.ts";
import type { TaskStatus } from "../../domain/task/status.ts";
import type { ForkTools } from "../../domain/task/tool-rules.ts";
import type { TaskMessage } from "../../runtime/agent/reader.ts";
import { enumType } from "../core/decorators.ts";

export const TaskStatusEnum = enumType<TaskStatus>("TaskStatus", "The status of a task.", {
  QUEUED: "It has work to do, and no worker yet.",
  RUNNING: "A worker holds it.",
  WAITING: "It holds no worker until what `waitingFor` names has come.",
  PAUSED: "It starts nothing until `resumeTask` is called. If it paused itself, `error` says why.",
  COMPLETED: "The model gave its last reply, or the conversation was closed.",
  FAILED:
    "The model's last reply was a refusal or was cut off, or it failed verification or a stage too often, or it is a fork that diverged.",
  CANCELLED: "It was ended by `cancelTask`.",
});

export const WaitReasonEnum = enumType<WaitReason>("WaitReason", "What a task waits for.", {
  APPROVAL: "It waits for `approveToolCall` or `denyToolCall`.",
  INPUT: "It waits for a message: the next of a conversation, or the answer to its `question`.",
  RESOLUTION: "It waits for `resolveToolCall`, since a call is in doubt.",
  BUDGET: "It waits for `raiseBudget`, or for room under a spend cap.",
  TIMER: "It waits for the end of a sleep, or for the next attempt at a model or tool.",
  SIGNAL: "It waits for `signalTask`.",
  CHILDREN: "It waits for the tasks that it delegated to, or for its reviewer.",
  CREDENTIAL: "It waits for `setCredential`, or for consent to an MCP server. `credentialRequests` says which.",
});

export const PriorityEnum = enumType<Priority>("Priority", "The order in which queued tasks get a worker.", {
  URGENT: "These tasks go first.",
  HIGH: "These tasks go second.",
  NORMAL: "This is the default.",
  LOW: "These tasks go last.",
});

export const MessageRoleEnum = enumType<TaskMessage["role"]>("MessageRole", "Who wrote a message.", {
  USER: "The goal, or a message sent to the task.",
  AGENT: "The text of a model's reply, or a question that it asked.",
});

export const TaskKindEnum = enumType<TaskKind>("TaskKind", "What a task is for.", {
  REAL: "An ordinary task, whose tools really run.",
  REHEARSAL: "A dry run: a RECORDED or SIMULATED fork, or a task that is simulated from its start.",
  IMPORTED: "A transcript of a run that took place elsewhere.",
  MEMORY: "A model's work on an agent's memory.",
  OBSERVED:
    "The record of an agent that runs elsewhere and asks its model through the gateway. The caller reports its calls.",
});

export const ForkToolsEnum = enumType<ForkTools>("ForkTools", "How a fork handles tool calls.", {
  RECORDED: "It reuses the parent's results, and stops at a call that the parent never made.",
  SIMULATED: "It reuses the parent's results. For a new call, it runs a read tool and only simulates any other.",
  LIVE: "It really runs tools, and asks for approvals again.",
});
