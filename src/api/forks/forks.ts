import { Arg, Ctx, Field, ID, InputType, Int, Mutation, Resolver } from "type-graphql";
import { z } from "zod";
import { badInput, describeIssues } from "../../domain/core/errors.ts";
import { type Transcript, transcriptSchema } from "../../domain/forks/transcript.ts";
import { isName } from "../../domain/log/streams.ts";
import { summarize, type TaskSummary } from "../../domain/summary/task-summary.ts";
import type { ForkTools } from "../../domain/task/tool-rules.ts";
import type { VariationRequest } from "../../runtime/agent/starter.ts";
import { checkJsonText, checkName, type Limits } from "../../runtime/core/limits.ts";
import { forkFor } from "../../runtime/forks/forker.ts";
import { importTranscript } from "../../runtime/forks/importer.ts";
import { rollBack } from "../../runtime/forks/rollback.ts";
import type { Context } from "../core/context.ts";
import { jsonArgument } from "../core/limits.ts";
import { Needs } from "../core/permissions.ts";
import { JsonScalar, Optional } from "../core/scalars.ts";
import { ForkToolsEnum } from "../tasks/enums.ts";
import { TaskType } from "../tasks/types.ts";

@InputType({ description: "What differs from the agent." })
abstract class VariationInput {
  @Optional(() => String, "In the place of the agent's. The preamble, persona and stages stay.") instructions?:
    | string
    | null;
  @Optional(() => String, "A model's name in the config.") model?: string | null;
  @Optional(() => [String], "Offer only these of the agent's tools.") toolNames?: string[] | null;
  @Optional(() => String, "The same key gives the same task; with other input, CONFLICT.") idempotencyKey?:
    | string
    | null;
}

@InputType({ description: "Without atRevision, from the start. Without instructions or model, with the parent's." })
class ForkTaskInput extends VariationInput {
  @Field(() => ID, { description: "The parent." }) taskId!: string;
  @Optional(() => Int, "The last revision that the two share, or the one that is edited.") atRevision?: number | null;
  @Optional(() => ForkToolsEnum, "Default: RECORDED.") tools?: ForkTools | null;
  @Optional(() => String, "Run this agent as the config has it now.") agent?: string | null;
  @Optional(() => String, "Run this logged version.") agentVersion?: string | null;
  @Optional(() => String, "In the place of the goal or the message at atRevision.") message?: string | null;
  @Optional(() => JsonScalar, "In the place of the outcome at atRevision.") result?: unknown;
}

@InputType({ description: "A task that is SIMULATED from its start." })
class RehearseTaskInput extends VariationInput {
  @Field(() => String, { description: "An agent's name in the config." }) agent!: string;
  @Field(() => String, { description: "What to do." }) goal!: string;
  @Optional(() => String, "The end user that it is about.") subject?: string | null;
  @Optional(() => JsonScalar, "Trusted values for tools.") context?: unknown;
}

const variationIn = ({ instructions, model, toolNames }: VariationInput): VariationRequest => ({
  instructions: instructions ?? undefined,
  model: model ?? undefined,
  toolNames: toolNames ?? undefined,
});

/** A call's arguments are JSON within a string, where the limits on the request itself do not see them. */
function checkTranscript({ subject, steps }: Transcript, path: string, limits: Limits): void {
  checkName(`The subject of ${path}`, subject, limits);
  for (const [index, { calls }] of steps.entries()) {
    for (const call of calls)
      checkJsonText(`The call to ${call.name} in step ${index + 1} of ${path}`, call.arguments, limits);
  }
}

@Resolver()
export class ForkResolver {
  @Needs("steer")
  @Mutation(() => TaskType, {
    description: "Starts a task that goes on from a revision of another, and copies nothing of it.",
  })
  async forkTask(@Arg("input", () => ForkTaskInput) input: ForkTaskInput, @Ctx() { services, principal }: Context) {
    const request = {
      ...variationIn(input),
      taskId: input.taskId,
      revision: input.atRevision ?? 0,
      tools: input.tools ?? "RECORDED",
      agent: input.agent ?? undefined,
      agentVersion: input.agentVersion ?? undefined,
      message: input.message ?? undefined,
      result: jsonArgument("result", input.result, services.limits),
    };
    return summarize(await forkFor(services, principal, request, input.idempotencyKey || null));
  }

  @Needs("steer")
  @Mutation(() => TaskType, { description: "Starts a task that runs read tools, and only pretends to run the others." })
  async rehearseTask(
    @Arg("input", () => RehearseTaskInput) input: RehearseTaskInput,
    @Ctx() { services, principal }: Context,
  ) {
    const { agent, goal, subject = null, idempotencyKey } = input;
    const context = jsonArgument("context", input.context, services.limits) ?? null;
    const request = {
      agent,
      goal,
      subject,
      context,
      conversation: false,
      idempotencyKey: idempotencyKey || null,
      dryRun: variationIn(input),
    };
    return summarize(await services.commands.start(principal, { ...request, priority: "NORMAL" }));
  }

  @Needs("steer")
  @Mutation(() => TaskType, {
    description:
      "Cancels the task, undoes its calls after that revision, and goes on from there in a LIVE fork. `compensation` lists what was undone, and names the fork.",
  })
  async rollbackTask(
    @Arg("taskId", () => ID) taskId: string,
    @Arg("toRevision", () => Int) revision: number,
    @Ctx() { services, principal }: Context,
  ) {
    return summarize(await rollBack(services, principal, taskId, revision));
  }

  @Needs("steer")
  @Mutation(() => [TaskType], {
    description:
      "Makes a task of each `{ messages, subject, tools }` in OpenAI's format, where `user` also names the subject. If one is invalid, none is imported. One that is there already is given again.",
  })
  async importTasks(
    @Arg("agent", () => String) agent: string,
    @Arg("transcripts", () => [JsonScalar]) given: unknown[],
    @Ctx() { services, principal }: Context,
  ) {
    if (!isName(agent)) throw badInput("An agent's name has 1 to 64 letters, digits, _ or -.");
    const parsed = z.array(transcriptSchema).safeParse(jsonArgument("transcripts", given, services.limits));
    if (!parsed.success) throw badInput(`transcripts${describeIssues(parsed.error)[0]}`);
    for (const [index, transcript] of parsed.data.entries())
      checkTranscript(transcript, `transcripts[${index}]`, services.limits);
    const tasks: TaskSummary[] = [];
    for (const transcript of parsed.data)
      tasks.push(summarize(await importTranscript(services, principal, agent, transcript)));
    return tasks;
  }
}
