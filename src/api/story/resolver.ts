import { Args, ArgsType, Ctx, FieldResolver, Float, Int, ObjectType, Resolver, Root } from "type-graphql";
import { reasoningIn } from "../../domain/agent/events.ts";
import { speakerOf } from "../../domain/agent/speaker.ts";
import { sentenceOf, textIn } from "../../domain/log/describe-event.ts";
import { summarize, type TaskSummary } from "../../domain/summary/task-summary.ts";
import type { Activity } from "../../domain/task/call-spans.ts";
import { requestsCalls } from "../../domain/task/calls.ts";
import { isDryRun } from "../../domain/task/fork.ts";
import { type StoryEntry, spendingIn, storyOf } from "../../runtime/story/story.ts";
import type { Range } from "../../runtime/task/timeline.ts";
import { connectionType, revisionConnection, startingAfter, TwoWayArgs } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { enumType, NonNull, Nullable } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar } from "../core/scalars.ts";
import { EventType } from "../events/types.ts";
import { ToolCallType } from "../tasks/call-types.ts";
import { MessageRoleEnum } from "../tasks/enums.ts";
import { TaskType } from "../tasks/types.ts";

const ActivityEnum = enumType<Activity>("Activity", "What a stretch of a task's time went to.", {
  MODEL: "A model was writing.",
  TOOL: "A tool was running.",
  PERSON: "A call waited for an approval, a resolution or an answer.",
  CHILD: "A call waited for a child task.",
  WAIT: "A call waited for a timer, a signal or its next attempt.",
});

@ObjectType("Span", { description: "A stretch of time in an entry of a story." })
class SpanType {
  @NonNull(() => ActivityEnum, "What the time went to.") activity!: Activity;
  @Nullable(() => String, "The name of the model or the tool.") name!: string | null;
  @NonNull(() => DateTimeScalar, "When it began.") from!: number;
  @Nullable(() => DateTimeScalar, "When it ended. It is null while it lasts.") until!: number | null;
}

@ObjectType("StoryEntry", {
  description: "One thing that a task's story tells: a message, a step with its calls, a child, or a turn of events.",
})
export class StoryEntryType {
  @NonNull(() => Int, "The revision of the entry's event.") revision!: number;
  @NonNull(() => String, "The type of that event.") type!: string;
  @NonNull(() => DateTimeScalar, "When it happened.") at!: number;
  @NonNull(() => String, "What happened, as a sentence. Its wording may change.") sentence!: string;
  @Nullable(() => MessageRoleEnum, "Who speaks, if `text` is a message.") role!: string | null;
  @Nullable(() => Int, "The step's number, if the entry is a step.") step!: number | null;
  @Nullable(() => Int, "The revision of the request that it answers, which `modelRequest` takes.") request!:
    | number
    | null;
  @NonNull(() => [ToolCallType], "The calls that it asked for.") calls!: StoryEntry["calls"];
  @Nullable(() => Float, "What it cost. The costs of all entries add up to that of the task.") costUsd!: number | null;
  @Nullable(() => Float, "The input and output tokens that it used.") tokens!: number | null;
}

type Entry = StoryEntry & StoryEntryType;

/** The actor of an imported or a replayed message is whoever copied it, and not who wrote it. */
function isPastMessage({ task, event }: StoryEntry): boolean {
  const isCopied = task.imported || task.observed || (isDryRun(task) && event.actor.id.startsWith("worker:"));
  return isCopied && event.type === "MessageReceived" && !event.data.delivered;
}

function shown(entry: StoryEntry, { services: { log } }: Context): Entry {
  const { event } = entry;
  const spent = spendingIn(event);
  return {
    ...entry,
    ...{ revision: event.revision, type: event.type, at: event.at },
    sentence: isPastMessage(entry) ? "The user sent a message." : sentenceOf(log.traitsOf(event.type), event),
    role: speakerOf(event),
    step: requestsCalls(event) || event.type === "StepRecorded" ? event.data.step : null,
    request:
      event.type !== "AudioTranscribed" && event.type !== "TranscriptionFailed" && "request" in event.data
        ? event.data.request
        : null,
    costUsd: spent?.costUsd ?? null,
    tokens: spent ? spent.inputTokens + spent.outputTokens : null,
  };
}

const StoryConnection = connectionType("StoryEntry", () => StoryEntryType, { counted: false });

@ArgsType()
class StoryArgs extends TwoWayArgs {
  @Nullable(() => Int, "With no cursor, the page begins at this revision.") fromRevision?: number | null;
}

function withCursor({ fromRevision, ...page }: StoryArgs, context: Context): TwoWayArgs {
  if (typeof fromRevision !== "number") return page;
  const beyond = Math.min(Math.max(0, fromRevision), 1e8) + (page.newestFirst ? 1 : -1);
  return beyond < 0 ? page : startingAfter(context, page, beyond);
}

@Resolver(() => TaskType)
export class TaskStoryFields {
  @Needs("inspect")
  @FieldResolver(() => StoryConnection, {
    description:
      "What happened in the task, for people to read. A page reads only its own part of the task, and its undos.",
  })
  async story(@Root() summary: TaskSummary, @Args(() => StoryArgs) page: StoryArgs, @Ctx() context: Context) {
    const task = await context.stateOf(summary);
    const read = async (range: Range) => {
      const entries = await storyOf(context.services, task, range);
      context.chargeRows(entries.reduce((sum, { calls }) => sum + calls.length, 0));
      return entries.map((entry) => shown(entry, context));
    };
    return revisionConnection(context, withCursor(page, context), read, (entry) => entry.revision);
  }
}

@Resolver(() => StoryEntryType)
export class StoryEntryFields {
  @FieldResolver(() => String, {
    nullable: true,
    description: "The whole message, reply, reason or error. It is null once erased.",
  })
  async text(@Root() { task, revision }: Entry, @Ctx() context: Context) {
    return textIn((await context.event(task.id, revision))?.content);
  }

  @FieldResolver(() => String, { nullable: true, description: "The model's reasoning, if its provider gave any." })
  async reasoning(@Root() { task, revision }: Entry, @Ctx() context: Context) {
    const event = await context.event(task.id, revision);
    return (event?.type === "ModelReplied" && event.content && reasoningIn(event.content).join("\n\n")) || null;
  }

  @FieldResolver(() => [EventType], {
    description: "What happened to its calls: each verdict, decision, attempt and outcome.",
  })
  events(@Root() { task, calls, event }: Entry, @Ctx() context: Context) {
    const revisions = calls
      .flatMap((call) => call.revisions)
      .filter((revision) => revision !== event.revision)
      .sort((a, b) => a - b);
    const { log } = context.services;
    context.chargeRows(revisions.length);
    return Promise.all(revisions.map((revision) => context.quota.load(() => log.requireOfTask(task.id, revision))));
  }

  @FieldResolver(() => [SpanType], { description: "What its time went to: the model's first, and then each call's." })
  async spans(@Root() { task, event, request, calls }: Entry, @Ctx() { services }: Context): Promise<SpanType[]> {
    const ofCalls = calls.flatMap(({ tool, spans }) => spans.map((span) => ({ ...span, name: tool })));
    if (request === null || !("model" in event.data)) return ofCalls;
    const from = await services.reader.timeline.timeOf(task.id, request);
    return [{ activity: "MODEL", name: event.data.model, from, until: event.at }, ...ofCalls];
  }

  @FieldResolver(() => TaskType, {
    nullable: true,
    description:
      "The child that the entry asked for, as it was at the story's revision. It is null until it exists, and if it is damaged.",
  })
  async child(@Root() { task, event }: Entry, @Ctx() { services: { reader, log } }: Context) {
    if (event.type !== "ChildRequested") return null;
    const child = await log.unlessDamaged(() => reader.find(event.data.child));
    if (!child) return null;
    const latest = await log.unlessDamaged(() => reader.find(task.id));
    if (latest?.revision === task.revision) return summarize(child);
    const revision = await reader.timeline.revisionAt(child, task.updatedAt);
    const then = revision < 0 ? undefined : await reader.find(child.id, revision);
    return then && summarize(then);
  }
}
