import type { z } from "zod";
import { badInput } from "../core/errors.ts";
import type { Json } from "../core/json.ts";
import { asText } from "../core/text.ts";
import { type Owned, ownershipOf } from "../log/owner.ts";
import type { Attachment } from "./attachments.ts";
import { withAttachments } from "./attachments.ts";
import type { budgetSchema } from "./budget-limits.ts";
import type { EventOf, Priority, StartContent, StartData } from "./events.ts";
import type { Origin } from "./origin.ts";
import type { Moment } from "./task.ts";

export interface Start extends Owned {
  id: string;
  agent: string;
  agentVersion: string;
  goal: string;
  /** Data to work on, which may take the place of the goal. */
  input?: Json | undefined;
  attachments?: readonly Attachment[];
  context: Json;
  priority: Priority;
  idempotencyKey: string | null;
  budget: z.infer<typeof budgetSchema>;
  undoOnFailure: boolean;
  origin?: Origin;
  mode?: EventOf<"TaskStarted">["data"]["mode"];
}

/** A feature's fields of `TaskStarted`. */
export interface StartFields {
  data?: Partial<StartData>;
  content?: Partial<StartContent>;
}

export function startTask(start: Start, { now, actor }: Moment, added: StartFields[] = []): EventOf<"TaskStarted"> {
  const { id, agent, agentVersion, priority, budget, origin = null, mode = "live" } = start;
  const { goal, input, context, idempotencyKey, attachments } = start;
  if (goal.trim() === "" && !attachments?.length && input === undefined)
    throw badInput("The goal is empty. Say what the task should do.");
  const undoOnFailure = start.undoOnFailure && mode === "live";
  const data = { task: id, agent, agentVersion, ...ownershipOf(start), priority, budget, origin, mode, undoOnFailure };
  return {
    type: "TaskStarted",
    data: Object.assign(data, ...added.map((fields) => fields.data)),
    content: Object.assign(
      { goal, context, idempotencyKey, ...(input !== undefined && { input }), ...withAttachments(attachments) },
      ...added.map((fields) => fields.content),
    ),
    revision: 0,
    at: now,
    actor,
  };
}

/** What a task is said to do. One that was given only an input shows that. */
export function goalText({ goal, input }: { goal?: string | undefined; input?: Json | undefined }): string | undefined {
  return goal === "" && input !== undefined && input !== null ? asText(input) : goal;
}
