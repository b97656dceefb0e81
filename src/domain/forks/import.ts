import { sendMessage } from "../agent/conversation.ts";
import { type AgentDefinition, defaultFeatureFields, type ModelSettings } from "../agent/definition.ts";
import { chosenModel, recordReply } from "../agent/model-requests.ts";
import { planRequest } from "../agent/prompt/fit.ts";
import type { Prompt } from "../agent/request/splice.ts";
import { type AgentStart, startAgentTask } from "../agent/start.ts";
import { NO_USAGE, usageOfReply } from "../agent/usage.ts";
import { applyVariation } from "../agent/variation.ts";
import { badInput } from "../core/errors.ts";
import { DAY_MS } from "../core/zone.ts";
import type { Attachment } from "../task/attachments.ts";
import type { KnownOutcome } from "../task/call-attempts.ts";
import type { NewTaskEvent, TaskEvent } from "../task/events.ts";
import type { Feature } from "../task/feature.ts";
import { completeTask } from "../task/lifecycle.ts";
import { type Command, decide, initialState, type Moment } from "../task/task.ts";
import type { ToolSpec } from "../task/tool-rules.ts";
import { supplyOutcome } from "./commands.ts";
import type { Imported, Transcript } from "./transcript.ts";
import type { TranscriptFile } from "./transcript-messages.ts";
import { notImported, paragraphs } from "./transcript-messages.ts";

/**
 * Builds an agent version that holds only structure. The system message and the tools' descriptions may be about the
 * subject, so they go in the task's content instead.
 */
export function importedAgent(
  features: readonly Feature[],
  name: string,
  { toolNames, steps }: { toolNames: readonly string[]; steps: number },
  models: ModelSettings[],
  deployed: AgentDefinition | undefined,
): AgentDefinition {
  const specOf = (tool: string): ToolSpec => ({
    name: tool,
    reach: "world",
    description: "",
    parameters: { type: "object" },
    effect: "irreversible",
    approval: null,
    approvalCode: null,
    auditFields: [],
    ...deployed?.tools.find((each) => each.name === tool),
  });
  const room = 2 ** Math.ceil(Math.log2(2 * steps + 50));
  return {
    name,
    system: "",
    instructionsAt: [0, 0],
    models,
    tools: [...new Set(toolNames)].sort().map(specOf),
    budget: { limits: { steps: room, tokens: null, usd: null, seconds: null }, caps: [] },
    maxRepeats: room,
    idleMs: 30 * DAY_MS,
    verification: null,
    stages: [],
    state: null,
    undoOnFailure: false,
    ...defaultFeatureFields(features),
  };
}

export const NO_GOAL = "(The assistant speaks first.)";

/** The events that Perdure would have logged of the same run. The same transcript always gives the same ones. */
export function importedEvents(
  features: readonly Feature[],
  { system, steps, trailing, tools }: Transcript,
  definition: AgentDefinition,
  {
    files,
    ...start
  }: Pick<AgentStart, "id" | "agentVersion" | "subjectRef" | "keyRef"> & {
    files: Map<TranscriptFile, Attachment | string>;
  },
  moment: Moment,
  redact: <Made extends NewTaskEvent | TaskEvent>(newEvent: Made) => Made,
): TaskEvent[] {
  const read = (said: Imported) => {
    if (typeof said === "string") return { text: said, attachments: [] };
    const found = said.files.flatMap((file) => files.get(file) ?? []);
    const notes = found.filter((each) => typeof each === "string").map((why) => notImported(why));
    return { text: paragraphs(said.text, ...notes), attachments: found.filter((each) => typeof each !== "string") };
  };
  const [first = NO_GOAL, ...early] = steps[0]?.userMessages ?? [];
  const { text: goal, attachments } = read(first);
  const settings = {
    goal,
    attachments,
    context: null,
    conversation: true,
    priority: "NORMAL",
    idempotencyKey: null,
    mode: "imported",
    variation: { instructions: system, toolTexts: tools },
  } as const;
  const started = redact(startAgentTask(features, definition, { ...start, ...settings }, moment));
  // No summary was written at the time, so none is now.
  const agent = applyVariation(definition, {
    instructions: started.content?.instructions,
    toolTexts: started.content?.toolTexts,
    models: definition.models.map((model) => ({ ...model, contextTokens: null })),
  });
  const events: TaskEvent[] = [started];
  let task = initialState(features, started);
  let previous: Prompt | undefined;
  const apply = (command: Command) => {
    const decision = decide(task, command, moment, redact);
    task = decision.task;
    events.push(...decision.events);
  };
  const say = (said: Imported) => {
    const { text, attachments } = read(said || "(empty)");
    apply(sendMessage(text, null, { attachments }));
  };

  for (const [index, { userMessages, text, reasoning, calls }] of steps.entries()) {
    for (const message of index === 0 ? early : userMessages) say(message);
    const request = planRequest({
      task,
      agent,
      previous,
      eventAt: (revision) => events[revision],
      now: moment.now,
      resultShownBytes: Infinity,
    });
    if ("tooLarge" in request) throw badInput(request.tooLarge);
    previous = request.prompt;
    const { bytes, digest } = previous;
    apply(() => [
      {
        type: "ModelRequested",
        data: { model: chosenModel(agent, task).name, step: index + 1, attempt: 1, repeats: 0, bytes },
        content: { splice: request.splice, digest },
      },
    ]);
    const reply = { text, calls: calls.map(({ result, isError, ...call }) => call), ...(reasoning && { reasoning }) };
    const usage = usageOfReply(NO_USAGE, { requestBytes: bytes, reply }, null);
    apply(recordReply(agent, task.revision, { reply, finish: "stop", usage }));
    for (const [n, { result, isError }] of calls.entries()) {
      const { text, attachments } = read(result ?? "The transcript has no result for this call.");
      const outcome: KnownOutcome =
        result === undefined || isError
          ? { kind: "failed", message: text }
          : { kind: "succeeded", result: text, attachments };
      apply(supplyOutcome(`${index + 1}.${n}`, { how: "imported" }, outcome));
    }
  }
  for (const message of trailing) say(message);
  apply(completeTask());
  return events;
}
