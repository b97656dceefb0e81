import { z } from "zod";
import { asText } from "../core/text.ts";
import type { FieldsOf } from "../log/event-type.ts";
import type { EventOf } from "../task/events.ts";
import type { Feature } from "../task/feature.ts";
import { type Start, type StartFields, startTask } from "../task/start.ts";
import type { Moment } from "../task/task.ts";
import { type Briefing, briefingSchema } from "./briefing.ts";
import type { AgentDefinition } from "./definition.ts";
import { toolTextsSchema, type Variation, variationSchema } from "./variation.ts";

/** What starting an agent's task takes. Features add their own fields to this interface. */
export interface AgentStart extends Omit<Start, "agent" | "budget" | "undoOnFailure"> {
  conversation: boolean;
  briefing?: Briefing;
  variation?: Variation;
}

export const agentStartFields = {
  data: {
    conversation: z.boolean(),
    maxRepeats: z.int(),
    idleMs: z.int(),
    variation: variationSchema,
    /** The name of the first stage, or null if the agent has no stages. */
    stage: z.string().nullable(),
    /** How many answers may fail verification. It is null if answers are not verified. */
    answers: z.int().nullable(),
  },
  content: {
    briefing: briefingSchema.optional(),
    instructions: z.string().optional(),
    toolTexts: toolTextsSchema.optional(),
  },
};

export const agentForkFields = {
  data: {
    /** Whether the fork takes another agent version, and so drops its parent's variation. */
    afresh: z.boolean(),
    variation: variationSchema,
    /** Whether the event's content has a message for the model. */
    noted: z.boolean(),
  },
  content: { instructions: z.string().optional(), message: z.string().optional() },
};

declare module "../task/events.ts" {
  interface StartData extends FieldsOf<typeof agentStartFields.data> {}
  interface StartContent extends FieldsOf<typeof agentStartFields.content> {}
  interface ForkData extends FieldsOf<typeof agentForkFields.data> {}
  interface ForkContent extends FieldsOf<typeof agentForkFields.content> {}
}

declare module "../task/feature.ts" {
  interface Feature {
    /** The values of the fields that the feature adds to `TaskStarted`. */
    startFields?(agent: AgentDefinition, start: AgentStart): StartFields;
  }
}

export function startAgentTask(
  features: readonly Feature[],
  agent: AgentDefinition,
  given: AgentStart,
  moment: Moment,
): EventOf<"TaskStarted"> {
  const { name, budget, undoOnFailure, maxRepeats, idleMs } = agent;
  const start = agent.workflow
    ? { ...given, input: given.input === undefined ? given.payload : given.input }
    : withInputInPrompt(given);
  const { conversation, briefing = [], variation: { instructions, toolTexts = [], ...variation } = {} } = start;
  const own = {
    data: {
      conversation: conversation && !agent.workflow,
      maxRepeats,
      idleMs,
      variation,
      stage: agent.stages[0]?.name ?? null,
      answers: agent.verification?.attempts ?? null,
    },
    content: {
      ...(instructions !== undefined && { instructions }),
      ...(toolTexts.length > 0 && { toolTexts }),
      ...(briefing.length > 0 && { briefing }),
    },
  };
  const others = features.flatMap((feature) => feature.startFields?.(agent, start) ?? []);
  return startTask({ ...start, agent: name, budget, undoOnFailure }, moment, [own, ...others]);
}

/** A model reads an input as its goal, or else as data that comes with the goal. */
function withInputInPrompt(start: AgentStart): AgentStart {
  const { input, goal, briefing = [] } = start;
  if (input === undefined) return start;
  if (goal.trim() === "") return { ...start, input: undefined, goal: asText(input) };
  return { ...start, input: undefined, briefing: [{ label: "The input", value: input }, ...briefing] };
}
