import {
  Arg,
  Ctx,
  FieldResolver,
  ID,
  Int,
  type Maybe,
  Mutation,
  ObjectType,
  Query,
  Resolver,
  Root,
} from "type-graphql";
import type { OwnerRecord } from "../../domain/audit/subject.ts";
import { hasCode } from "../../domain/core/errors.ts";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import type { ErasureCommands } from "../../runtime/audit/erasure-commands.ts";
import type { Context } from "../core/context.ts";
import { NonNull, Nullable } from "../core/decorators.ts";
import { ownSubject } from "../core/end-users.ts";
import { Needs, NeedsUnlessOwn } from "../core/permissions.ts";
import { DateTimeScalar } from "../core/scalars.ts";
import { TenantArg } from "../core/tenancy.ts";
import { TaskType } from "../tasks/types.ts";
import { requireTenant } from "../tenants/known.ts";

declare module "../core/services.ts" {
  interface Services {
    erasures: ErasureCommands;
  }
}

@ObjectType("Erasure", {
  description:
    "The receipt of an erasure. It names the subject, task or tenant only by the opaque reference that the log uses.",
})
class ErasureType {
  @NonNull(() => ID, "The opaque reference of the subject or tenant, or of the task's key.") id!: string;
  @NonNull(() => DateTimeScalar, "When the erasure was requested.") requestedAt!: number;
  @Nullable(() => DateTimeScalar, "When the erasure finished. It is null until then.") completedAt!: number | null;
  @NonNull(() => Int, "How many tasks lost their text. It is set once the erasure is complete.") tasks!: number;
  @NonNull(() => Int, "How many memories were destroyed. It is set once the erasure is complete.") memories!: number;
}

@ObjectType("Subject", { description: "An end user about whom something is held." })
class SubjectType {
  @NonNull(() => String, "The subject's name.") name!: string;
  @NonNull(() => Boolean, "Whether a legal hold blocks its erasure.") legalHold!: boolean;
  @Nullable(() => DateTimeScalar, "When its erasure was requested, if one is under way.") erasingSince!: number | null;
}

const receipt = (record: OwnerRecord | undefined) => (record?.requestedAt ? { ...record, id: record.ref } : null);

@Resolver()
export class ErasureResolver {
  @NeedsUnlessOwn("administer")
  @Mutation(() => ErasureType, {
    description:
      "Cancels a subject's tasks, destroys its key and purges every copy of its text. It waits up to 20 s for that to finish. An end user may erase only themselves.",
  })
  async eraseSubject(
    @Arg("subject", () => String) subject: string,
    @TenantArg() _tenant: Maybe<string>,
    @Ctx() { services, principal }: Context,
  ) {
    return receipt(await services.erasures.eraseSubject(principal, ownSubject(principal, subject)));
  }

  @Needs("administer")
  @Mutation(() => ErasureType, {
    description:
      "Erases a tenant with all its subjects, tasks, memories and triggers. It waits up to 20 s for that to finish, and needs a token that has no tenant.",
  })
  async eraseTenant(@Arg("tenant", () => String) name: string, @Ctx() context: Context) {
    await requireTenant(context, name);
    return receipt(await context.services.erasures.eraseTenant(context.principal));
  }

  @Needs("administer")
  @Mutation(() => ErasureType, {
    description:
      "Erases a task that has no subject, with the children, forks, follow-ups and memories that came from it. It waits up to 20 s for that to finish.",
  })
  async eraseTask(@Arg("taskId", () => ID) taskId: string, @Ctx() { services, principal }: Context) {
    return receipt(await services.erasures.eraseTask(principal, taskId));
  }

  @Needs("audit")
  @Query(() => ErasureType, { nullable: true, description: "Gets the receipt of an erasure by its id." })
  async erasure(@Arg("id", () => ID) id: string, @Ctx() { services }: Context) {
    return receipt(await services.erasures.record(id));
  }

  @Needs("audit")
  @Query(() => SubjectType, { nullable: true, description: "Looks a subject up. It is null if unknown, or erased." })
  async subject(
    @Arg("name", () => String) name: string,
    @TenantArg() _tenant: Maybe<string>,
    @Ctx() { services }: Context,
  ): Promise<SubjectType | null> {
    const subject = await services.keyring.byName(name);
    if (!subject) return null;
    const record = await services.erasures.record(subject.ref);
    return { name: subject.name, legalHold: record?.held ?? false, erasingSince: record?.requestedAt ?? null };
  }

  @Needs("audit")
  @Query(() => Boolean, { description: "Says whether a subject is under a legal hold." })
  async legalHold(
    @Arg("subject", () => String) name: string,
    @TenantArg() _tenant: Maybe<string>,
    @Ctx() context: Context,
  ) {
    return (await this.subject(name, null, context))?.legalHold ?? false;
  }

  @Needs("administer")
  @Mutation(() => Boolean, {
    description: "Blocks a subject's erasure, on request or by retention, until the hold is released.",
  })
  async placeLegalHold(
    @Arg("subject", () => String) subject: string,
    @Arg("reason", () => String) reason: string,
    @TenantArg() _tenant: Maybe<string>,
    @Ctx() { services, principal }: Context,
  ) {
    await services.erasures.hold(principal, subject, reason);
    return true;
  }

  @Needs("administer")
  @Mutation(() => Boolean, { description: "Releases a legal hold, so that the subject can be erased." })
  async releaseLegalHold(
    @Arg("subject", () => String) subject: string,
    @TenantArg() _tenant: Maybe<string>,
    @Ctx() { services, principal }: Context,
  ) {
    await services.erasures.hold(principal, subject, null);
    return true;
  }
}

@Resolver(() => TaskType)
export class TaskErasureFields {
  @Needs("administer")
  @FieldResolver(() => Boolean, { description: "Whether `eraseTask` would erase it." })
  async erasable(@Root() task: TaskSummary, @Ctx() { services: { erasures, log } }: Context) {
    if (task.subjectRef !== null || (await log.isErased(task))) return false;
    return erasures
      .keyToErase(task.id)
      .then(Boolean, (error) => (hasCode(error, "CONFLICT") ? false : Promise.reject(error)));
  }
}
