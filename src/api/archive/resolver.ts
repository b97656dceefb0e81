import { Ctx, FieldResolver, Float, Int, Mutation, ObjectType, Query, Resolver, Root } from "type-graphql";
import type { Actor } from "../../domain/core/actor.ts";
import { durationText } from "../../domain/core/time.ts";
import { taskStream } from "../../domain/log/streams.ts";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import type { ArchiveTotals } from "../../runtime/archive/ports.ts";
import type { Archived } from "../../runtime/archive/round.ts";
import type { Context } from "../core/context.ts";
import { NonNull, Nullable } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar } from "../core/scalars.ts";
import { TaskType } from "../tasks/types.ts";

declare module "../core/services.ts" {
  interface Services {
    /** Asked only of a stream that the caller may see. */
    isArchived(stream: string): Promise<boolean>;
  }
  interface WholeLog {
    archive: { run(actor: Actor): Promise<Archived>; totals(): Promise<ArchiveTotals> };
  }
}

@ObjectType("ArchiveRun", { description: "What one round of archiving has done." })
class ArchiveRunType implements Archived {
  @NonNull(() => Int, "How many streams it moved to the archive.") streams!: number;
  @NonNull(() => Float, "How many events it moved.") events!: number;
  @NonNull(() => Float, "How many bytes it wrote to the archive.") bytes!: number;
  @NonNull(() => Int, "How many segments it wrote.") segments!: number;
  @NonNull(() => Int, "How many segments it disposed of.") disposedSegments!: number;
  @NonNull(() => Int, "How many streams and segments it passed over because of an error, which the server logs.")
  skipped!: number;
}

@ObjectType("Archive", { description: "The cold archive, and what it holds." })
class ArchiveType implements ArchiveTotals {
  @Nullable(() => String, "The bucket or folder. It is null if the config has no archive.") to!: string | null;
  @Nullable(() => String, "How long after its end a task is archived.") after!: string | null;
  @NonNull(() => Boolean, "Whether new segments get an S3 Object Lock.") lock!: boolean;
  @NonNull(() => Int, "How many segments it holds.") segments!: number;
  @NonNull(() => Float, "How many streams those hold. The seals count once in each of their segments.")
  streams!: number;
  @NonNull(() => Float, "How many events those hold.") events!: number;
  @NonNull(() => Float, "How many bytes those take.") bytes!: number;
  @Nullable(() => DateTimeScalar, "The time from which the age of the oldest segment is counted.")
  oldestAt!: string | null;
  @NonNull(() => Int, "How many segments have been disposed of.") disposedSegments!: number;
  @NonNull(() => Float, "How many events went with those.") disposedEvents!: number;
}

@ObjectType("Retention", { description: "How long history is kept, in the config's own words." })
class RetentionType {
  @Nullable(() => String, "No event is disposed of before it is this old.") keep!: string | null;
  @Nullable(() => String, "Archived events are disposed of at this age. If it is null, they are kept for good.")
  disposeAfter!: string | null;
  @Nullable(() => String, "A subject is erased once it has been idle for this long.") eraseIdleAfter!: string | null;
}

@Resolver()
export class ArchiveResolver {
  @Needs("audit")
  @Query(() => ArchiveType, { description: "Says where the archive is, and how much it holds." })
  async archive(@Ctx() { wholeLog }: Context): Promise<ArchiveType> {
    const { location, after, lock = false } = wholeLog.services.deployment().archive ?? {};
    return { ...(await wholeLog.archive.totals()), to: location?.to ?? null, after: after?.text ?? null, lock };
  }

  @Needs("audit")
  @Query(() => RetentionType, { description: "Says how long history is kept." })
  retention(@Ctx() { services }: Context): RetentionType {
    const { retention, audit } = services.deployment();
    return {
      keep: retention.keep?.text ?? null,
      disposeAfter: retention.disposeAfter?.text ?? null,
      eraseIdleAfter: audit.retentionMs === undefined ? null : durationText(audit.retentionMs),
    };
  }

  @Needs("administer")
  @Mutation(() => ArchiveRunType, {
    description:
      "Archives all that is old enough, and disposes of the segments whose time is up, as the scheduler does.",
  })
  archiveLog(@Ctx() { wholeLog, principal }: Context): Promise<Archived> {
    return wholeLog.archive.run(principal.actor);
  }
}

@Resolver(() => TaskType)
export class TaskArchiveFields {
  @Needs("follow")
  @FieldResolver(() => Boolean, { description: "Whether its history has been moved to the archive." })
  archived(@Root() task: TaskSummary, @Ctx() { services }: Context): Promise<boolean> {
    return services.isArchived(taskStream(task.id));
  }
}
