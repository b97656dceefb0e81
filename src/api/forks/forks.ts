import { Arg, Ctx, ID, InputType, Int, type Maybe, Mutation, Resolver } from "type-graphql";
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
import { NonNull, Nullable } from "../core/decorators.ts";
import { jsonArgument } from "../core/limits.ts";
import { Needs } from "../core/permissions.ts";
import { JsonScalar } from "../core/scalars.ts";
import { TenantArg, TenantField } from "../core/tenancy.ts";
import { ForkToolsEnum } from "../tasks/enums.ts";
import { TaskType } from "../tasks/types.ts";

@InputType({ description: "What differs from the agent." })
abstract class VariationInput {
  @Nullable(() => String, "Replaces the agent's instructions. The preamble, persona and stages stay.")
  instructions?: string | null;
  @Nullable(() => String, "Uses another model, by its name in the config.") model?: string | null;
  @Nullable(() => [String], "Offers only these of the agent's tools.") toolNames?: string[] | null;
  @Nullable(() => String, "Repeating a key returns the same task, or fails with CONFLICT if the input differs.")
  idempotencyKey?: string | null;
}

@InputType({
  description:
    "Where a fork begins, and what it changes. It keeps the parent's instructions and model unless others are given.",
})
class ForkTaskInput extends VariationInput {
  @NonNull(() => ID, "The task to fork, which becomes the parent.") taskId!: string;
  @Nullable(() => Int, "The last revision that the two share, or the one that is edited. Default: the start.")
  atRevision?: number | null;
  @Nullable(() => ForkToolsEnum, "How the fork handles tool calls. Default: RECORDED.") tools?: ForkTools | null;
  @Nullable(() => String, "Runs this agent as the config defines it now.") agent?: string | null;
  @Nullable(() => String, "Runs this logged version of an agent.") agentVersion?: string | null;
  @Nullable(() => String, "Replaces the goal or the message at `atRevision`. For a workflow, it is the input as JSON.")
  message?: string | null;
  @Nullable(() => JsonScalar, "Replaces the outcome of the tool call or the step at `atRevision`.") result?: unknown;
}

@InputType({ description: "A dry run: a task that is SIMULATED from its start." })
class RehearseTaskInput extends VariationInput {
  @TenantField() tenant?: string | null;
  @NonNull(() => String, "An agent's name in the config.") agent!: string;
  @Nullable(() => String, "What the agent is to do. It is optional if `input` is given.") goal?: string | null;
  @Nullable(() => JsonScalar, "What a workflow's function is given. An agent is shown it as data.") input?: unknown;
  @Nullable(() => String, "The end user that the task is about.") subject?: string | null;
  @Nullable(() => JsonScalar, "Trusted values for tools.") context?: unknown;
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
    description: "Starts a task that continues from a revision of another. It shares that history, and copies nothing.",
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
  @Mutation(() => TaskType, {
    description: "Starts a dry run: a task that runs read tools, and only simulates the others.",
  })
  async rehearseTask(
    @Arg("input", () => RehearseTaskInput) input: RehearseTaskInput,
    @Ctx() { services, principal }: Context,
  ) {
    const { agent, goal, subject = null, idempotencyKey } = input;
    const context = jsonArgument("context", input.context, services.limits) ?? null;
    const request = {
      agent,
      goal: goal ?? "",
      input: jsonArgument("input", input.input, services.limits),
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
      "Cancels the task, undoes its calls after that revision, and continues from there in a LIVE fork. `compensation` lists what was undone, and names the fork.",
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
      "Makes a task of each `{ messages, subject, tools }` in OpenAI's format, where `user` also names the subject. If one is invalid, none is imported. One that was imported before returns its existing task.",
  })
  async importTasks(
    @Arg("agent", () => String) agent: string,
    @Arg("transcripts", () => [JsonScalar]) given: unknown[],
    @TenantArg() _tenant: Maybe<string>,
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
