import type { z } from "zod";
import { hasFinalAnswer } from "../agent/policy.ts";
import { sameJson } from "../core/json.ts";
import type { EventOf, TaskEvent } from "../task/events.ts";
import { isActive } from "../task/lifecycle.ts";
import { AT_ONCE, type ScheduledAction } from "../task/policy.ts";
import type { Task } from "../task/task.ts";
import type { memoryRulesSchema } from "./task-events.ts";

export interface TaskMemory extends z.infer<typeof memoryRulesSchema> {
  /** Whether the next request needs a new recall. */
  stale: boolean;
  /** The revision of the text to search by. */
  queryRevision: number;
  shown: readonly string[];
  /** How many more memories had no room in the prompt. */
  omitted: number;
  /** The revision of the event that holds the memories in the prompt. */
  shownRevision: number | null;
  /** The revisions of the user's messages from which no memories have been extracted yet. */
  unread: readonly number[];
  left: boolean;
}

export function initialMemory({ data: { memory, origin, lineage } }: EventOf<"TaskStarted">): TaskMemory | null {
  const isFromUser = origin === null && lineage === null;
  return (
    memory && {
      ...memory,
      stale: true,
      queryRevision: 0,
      shown: [],
      omitted: 0,
      shownRevision: null,
      unread: memory.extracts && isFromUser ? [0] : [],
      left: memory.leaves === "nothing",
    }
  );
}

export function evolveMemory(memory: TaskMemory, event: TaskEvent): TaskMemory {
  switch (event.type) {
    case "MessageReceived":
      return {
        ...memory,
        stale: true,
        queryRevision: event.revision,
        unread: memory.extracts ? [...memory.unread, event.revision] : [],
      };
    case "TaskClaimed":
      return { ...memory, stale: true };
    case "TaskForked":
      return {
        ...memory,
        stale: true,
        unread: [],
        ...(event.data.tools !== "LIVE" && { extracts: false, left: true }),
      };
    case "ToolCallSucceeded":
      return event.data.tool === "remember" || event.data.tool === "forget" ? { ...memory, stale: true } : memory;
    case "MemoriesRecalled":
      if (event.data.by === "tool") return memory;
      return {
        ...memory,
        stale: false,
        ...(changesPrompt(memory, event) && {
          shown: event.data.shown,
          omitted: event.data.omitted ?? 0,
          shownRevision: event.revision,
        }),
      };
    case "ExtractionStarted":
      return { ...memory, unread: memory.unread.filter((revision) => revision > event.data.upTo) };
    case "MemoriesLeft":
      return { ...memory, left: true };
    default:
      return memory;
  }
}

export function changesPrompt(memory: TaskMemory | null, { data }: Pick<EventOf<"MemoriesRecalled">, "data">): boolean {
  if (data.by !== "prompt") return false;
  return (data.omitted ?? 0) !== memory?.omitted || !sameJson(data.shown.toSorted(), memory.shown.toSorted());
}

export function memoryDuties(task: Task): ScheduledAction[] {
  const { memory, lifecycle } = task;
  if (!memory) return [];
  if (lifecycle.ending && !memory.left) return [{ kind: "leaveMemories", at: AT_ONCE }];
  const isIdle = lifecycle.ending !== null || (isActive(lifecycle) && task.conversation.open && hasFinalAnswer(task));
  return memory.unread.length > 0 && isIdle ? [{ kind: "extract", at: AT_ONCE }] : [];
}
