import { z } from "zod";
import type { Catalog } from "../log/event-type.ts";
import { logEvents } from "../log/events.ts";
import type { Call } from "./calls.ts";
import { coreTaskEvents, type EventOf, type TaskCatalog, type TaskEvent } from "./events.ts";
import type { ScheduledAction } from "./policy.ts";
import type { StateBarLine } from "./state-bar.ts";
import type { WaitRules } from "./status.ts";
import type { Task } from "./task.ts";
import type { Wait } from "./waits.ts";

/**
 * What a feature adds to the domain. Every member is optional. The core calls each of them in the order of the list in
 * `src/domain/features.ts`, and knows no feature by name.
 */
export interface Feature {
  /** The events of its own streams. */
  events?: Catalog;
  /** Its events in a task's stream. */
  taskEvents?: Catalog;
  /** The fields that it adds to another's `extensible` event, by the type of that event. */
  addsFields?: Record<string, { data?: z.ZodRawShape; content?: z.ZodRawShape }>;

  /** Its part of a new task's state. */
  initialState?(started: EventOf<"TaskStarted">, task: Task): Partial<Task>;
  /** What the event changes. The core and the features before this one have applied it to `task` already. */
  evolve?(task: Task, event: TaskEvent): Partial<Task> | undefined;

  /** Actions that are scheduled whatever the task's status, even after it has ended. */
  duties?(task: Task): ScheduledAction[];
  /** What an active task does when no call is open. */
  nextStep?(task: Task): ScheduledAction[];
  /** Whether a pending call has to wait for something that the feature knows of. */
  holdsCall?(task: Task, call: Call): boolean;
  /** Replaces the actions that an active task has scheduled. */
  amendSchedule?(task: Task, actions: ScheduledAction[]): ScheduledAction[];

  /** For each reason to wait, the words that follow "Waiting for", or false while the task does not wait for it. */
  waitsFor?: WaitRules;
  /** The revision of the event that ends a wait. */
  answerTo?(task: Task, wait: Wait): number | undefined;
  /** Whether resuming the task would cut a delay short. */
  isDelayed?(task: Task): boolean;
  /** Why the task takes no message now. */
  refusesMessage?(task: Task): string | undefined;
  /** The id of a related task that the event names. Related tasks' calls are compared, to find repeats. */
  relativeIn?(event: TaskEvent): string | undefined;
  /** Why a call must not run, whatever its tool and arguments. */
  refusesCall?(task: Task, call: Call): string | undefined;
  /** Its lines of the state bar. `progress` comes after the status, and `warnings` before the last error. */
  stateBar?: { progress?: StateBarLine[]; warnings?: StateBarLine[] };
}

/** The core together with a list of features. */
export interface Domain {
  features: readonly Feature[];
  /** Every type of event in the log. */
  events: Catalog;
  taskEvents: TaskCatalog;
}

/** `fieldOrder` is the order in which an extended event stores the fields of its data. Others follow those. */
export function composeDomain(features: readonly Feature[], fieldOrder: Record<string, string[]> = {}): Domain {
  const withAddedFields = (catalogs: (Catalog | undefined)[]): Catalog => {
    const catalog: Catalog = Object.assign({}, ...catalogs);
    for (const [name, type] of Object.entries(catalog)) {
      const added = features.flatMap(({ addsFields }) => addsFields?.[name] ?? []);
      const data = added.flatMap(({ data }) => (data ? [data] : []));
      const content = added.flatMap(({ content }) => (content ? [content] : []));
      // `TaskForked` can embed the data of `TaskStarted`, so it needs the extended schema too.
      if (name === "TaskForked" && catalog.TaskStarted) data.push({ start: catalog.TaskStarted.data.nullable() });
      catalog[name] = {
        ...type,
        data: extended(type.data, data, fieldOrder[name]),
        content: extended(type.content, content),
      };
    }
    return catalog;
  };
  const taskEvents = withAddedFields([coreTaskEvents, ...features.map(({ taskEvents }) => taskEvents)]);
  const others = withAddedFields([logEvents, ...features.map(({ events }) => events)]);
  return { features, taskEvents: taskEvents as TaskCatalog, events: { ...taskEvents, ...others } };
}

function extended(schema: z.ZodType, added: z.ZodRawShape[], order: string[] = []): z.ZodType {
  if (added.length === 0) return schema;
  const shape: z.ZodRawShape = Object.assign({}, (schema as z.ZodObject).shape, ...added);
  const ordered = order.flatMap((field) => (shape[field] ? [[field, shape[field]]] : []));
  return z.object({ ...Object.fromEntries(ordered), ...shape });
}
