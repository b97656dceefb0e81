import { Arg, Ctx, Field, ID, Int, Mutation, ObjectType, Query, Resolver } from "type-graphql";
import type { OwnerRecord } from "../../domain/audit/subject.ts";
import type { Eraser } from "../../runtime/audit/eraser.ts";
import type { Context } from "../core/context.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar } from "../core/scalars.ts";

declare module "../core/services.ts" {
  interface Services {
    eraser: Eraser;
  }
}

@ObjectType("Erasure", {
  description:
    "The receipt of an erasure. It names the subject, or the key of a task, only by the reference that the log has.",
})
class ErasureType {
  @Field(() => ID, { description: "That reference." }) id!: string;
  @Field(() => DateTimeScalar, { description: "When it was asked for." }) requestedAt!: number;
  @Field(() => DateTimeScalar, { nullable: true, description: "Null while it is still going on." }) completedAt!:
    | number
    | null;
  @Field(() => Int, { description: "How many tasks lost their text, once it is complete." }) tasks!: number;
  @Field(() => Int, { description: "How many memories were destroyed, once it is complete." }) memories!: number;
}

const receipt = (record: OwnerRecord | undefined) => (record?.requestedAt ? { ...record, id: record.ref } : null);

@Resolver()
export class ErasureResolver {
  @Needs("administer")
  @Mutation(() => ErasureType, {
    description:
      "Cancels a subject's tasks, destroys its key and purges every copy of its text. It waits up to 20 s for the end.",
  })
  async eraseSubject(@Arg("subject", () => String) subject: string, @Ctx() { services, principal }: Context) {
    return receipt(await services.eraser.eraseSubject(principal, subject));
  }

  @Needs("administer")
  @Mutation(() => ErasureType, {
    description:
      "Erases a task that has no subject, with the children, forks, follow-ups and memories that came from it. It waits up to 20 s for the end.",
  })
  async eraseTask(@Arg("taskId", () => ID) taskId: string, @Ctx() { services, principal }: Context) {
    return receipt(await services.eraser.eraseTask(principal, taskId));
  }

  @Needs("audit")
  @Query(() => ErasureType, { nullable: true, description: "A receipt, by its id." })
  async erasure(@Arg("id", () => ID) id: string, @Ctx() { services }: Context) {
    return receipt(await services.eraser.record(id));
  }

  @Needs("audit")
  @Query(() => Boolean, { description: "Whether a subject is under a legal hold." })
  async legalHold(@Arg("subject", () => String) name: string, @Ctx() { services }: Context) {
    const subject = await services.keyring.byName(name);
    return (subject && (await services.eraser.record(subject.ref))?.held) ?? false;
  }

  @Needs("administer")
  @Mutation(() => Boolean, {
    description: "Blocks a subject's erasure, also by retention, until the hold is released.",
  })
  async placeLegalHold(
    @Arg("subject", () => String) subject: string,
    @Arg("reason", () => String) reason: string,
    @Ctx() { services, principal }: Context,
  ) {
    await services.eraser.hold(principal, subject, reason);
    return true;
  }

  @Needs("administer")
  @Mutation(() => Boolean, { description: "Lets a subject be erased again." })
  async releaseLegalHold(@Arg("subject", () => String) subject: string, @Ctx() { services, principal }: Context) {
    await services.eraser.hold(principal, subject, null);
    return true;
  }
}
