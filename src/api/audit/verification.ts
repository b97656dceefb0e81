import {
  Arg,
  Args,
  ArgsType,
  Ctx,
  Field,
  Float,
  ID,
  Int,
  Mutation,
  ObjectType,
  Query,
  Resolver,
  Root,
  type SubscribeResolverData,
  Subscription,
} from "type-graphql";
import { SEALS_STREAM } from "../../domain/audit/events.ts";
import { type Seal, sealSchema } from "../../domain/audit/seal.ts";
import { badInput } from "../../domain/core/errors.ts";
import { UnknownEventError } from "../../domain/log/event-type.ts";
import type { Signer } from "../../runtime/audit/ports.ts";
import type { Sealer } from "../../runtime/audit/sealer.ts";
import type { Trail } from "../../runtime/audit/trail.ts";
import { PROBLEMS_MAX, type Verified, type Verifier } from "../../runtime/audit/verifier.ts";
import { inspectStream } from "../../runtime/log/damage.ts";
import type { Problem } from "../../runtime/log/integrity.ts";
import { connectionType, PageArgs, revisionConnection } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar, JsonScalar, Optional } from "../core/scalars.ts";
import type { Services } from "../core/services.ts";
import { subscription } from "../core/subscription.ts";

declare module "../core/services.ts" {
  interface Services {
    sealer: Sealer;
    signer: Signer;
    verifier: Verifier;
    trail: Trail;
  }
}

@ObjectType("Problem", { description: "Something that is not as it was stored." })
class ProblemType {
  @Field(() => String, { nullable: true, description: "Null for a read model." }) stream!: string | null;
  @Field(() => Int, { nullable: true, description: "The first that is known to be bad." }) revision!: number | null;
  @Field(() => String, { description: "What is wrong." }) message!: string;
}

@ObjectType("Seal", {
  description: "A signed Merkle root over the heads of the streams that changed since the seal before.",
})
class SealType {
  @Field(() => Int, { description: "Counted from 0." }) number!: number;
  @Field(() => DateTimeScalar, { description: "When it was signed." }) at!: string;
  @Field(() => String, { description: "In hex." }) root!: string;
  @Field(() => String, { nullable: true, description: "The digest of the seal before." }) previous!: string | null;
  @Field(() => String, { description: "The id of the signing key." }) key!: string;
  @Field(() => String, { description: "Ed25519, in base64." }) signature!: string;
}

@ObjectType("SigningKey", { description: "A key that signs seals, or did." })
class SigningKeyType {
  @Field(() => String, { description: "As seals name it." }) id!: string;
  @Field(() => String, { description: "In PEM." }) publicKey!: string;
}

@ObjectType("Verification", { description: "What a check of the log found." })
class VerificationType {
  @Field(() => Boolean, { description: "Whether it found no problem." }) ok!: boolean;
  @Field(() => Boolean, { description: "False in a report of progress." }) done!: boolean;
  @Field(() => Float, { description: "How many it has read." }) events!: number;
  @Field(() => Float, { description: "How many of them it has compared with the read models." })
  comparedEvents!: number;
  @Field(() => Float, { description: "How many came after `seal`, and so are vouched for by nothing." })
  unsealedEvents!: number;
  @Field(() => SealType, { nullable: true, description: "The latest seal over what was checked." }) seal!: Seal | null;
  @Field(() => [ProblemType], { description: "The first of each stream, in the order found, up to 100." })
  problems!: Problem[];
  @Field(() => Boolean, { description: "Whether `problems` is full, so that there may be more." })
  mayHaveMore!: boolean;
}

const SealConnection = connectionType("Seal", () => SealType, { counted: false });

@ArgsType()
class VerifyArgs {
  @Optional(() => Boolean, "Also build the read models again, and compare.") deep?: boolean | null;
  @Optional(() => JsonScalar, "A seal that was kept elsewhere. It must be in the log.") anchor?: unknown;
}

const report = (found: Verified, done = true, comparedEvents = 0): VerificationType => ({
  ...found,
  ok: found.problems.length === 0,
  mayHaveMore: found.problems.length >= PROBLEMS_MAX,
  done,
  comparedEvents,
});

/** Sets aside the streams with a problem that cannot be read. */
async function setAsideUnreadable(problems: Problem[], { log, readModels }: Services): Promise<void> {
  for (const { stream, revision } of problems) {
    // A seal that the log lacks may be a wrong anchor's fault.
    if (stream === null || revision === null || stream === SEALS_STREAM) continue;
    const found = await inspectStream(log, { stream, revision }).catch((error) =>
      error instanceof UnknownEventError ? [] : Promise.reject(error),
    );
    await readModels.setAside(found);
  }
}

/** Adds the streams that were set aside for a reason which the check of the log does not see. */
async function addSetAside(problems: Problem[], { readModels }: Services): Promise<void> {
  for (const { stream, revision, problem } of await readModels.damaged.list()) {
    if (problems.length < PROBLEMS_MAX && !problems.some((each) => each.stream === stream))
      problems.push({
        stream,
        revision,
        message: `${problem}. The stream is set aside until a rebuild finds it whole`,
      });
  }
}

async function* verifying({ deep, anchor }: VerifyArgs, { services }: Context): AsyncGenerator<VerificationType> {
  const kept = anchor ? sealSchema.safeParse(anchor).data : undefined;
  if (anchor && !kept) throw badInput('"anchor" is not a seal.');
  let last: Verified | undefined;
  for await (const found of services.verifier.log(kept)) {
    last = found;
    yield report(found, false);
  }
  if (!last) return;
  await setAsideUnreadable(last.problems, services);
  await addSetAside(last.problems, services);
  let compared = 0;
  for await (const events of deep && last.problems.length === 0
    ? services.readModels.compareWithLog(last.problems)
    : []) {
    compared = events;
    yield report(last, false, compared);
  }
  yield report(last, true, compared);
}

@Resolver()
export class VerificationResolver {
  @Needs("audit")
  @Query(() => VerificationType, {
    description: "Checks every hash, link, content and seal, by reading the whole log.",
  })
  async verifyLog(@Args(() => VerifyArgs) args: VerifyArgs, @Ctx() context: Context) {
    context.chargeRows(context.services.limits.rowsPerRequest / 2);
    for await (const each of verifying(args, context)) if (each.done) return each;
    return undefined;
  }

  @Needs("audit")
  @Subscription(() => VerificationType, {
    description: "`verifyLog`, with reports of progress.",
    subscribe: ({ args, context }: SubscribeResolverData<unknown, VerifyArgs, Context>) =>
      subscription(context, () => verifying(args, context)),
  })
  verification(@Root() progress: VerificationType, @Args(() => VerifyArgs) _args: VerifyArgs) {
    return progress;
  }

  @Needs("audit")
  @Query(() => VerificationType, { description: "Checks one task's stream against the seals that name it." })
  async verifyTask(@Arg("id", () => ID) id: string, @Ctx() { services }: Context) {
    const found = await services.verifier.task(id);
    await setAsideUnreadable(found.problems, services);
    return report(found);
  }

  @Needs("audit")
  @Query(() => SealConnection, { description: "The seals, as they are stored." })
  seals(@Args(() => PageArgs) page: PageArgs, @Ctx() context: Context) {
    return revisionConnection(
      context,
      page,
      (after, limit) => context.services.sealer.page(after, limit),
      ({ number }) => number,
    );
  }

  @Needs("audit")
  @Query(() => [SigningKeyType], { description: "The public keys of the seals. The last is the one in use." })
  async signingKeys(@Ctx() { services: { signer } }: Context) {
    await signer.current();
    return signer.all();
  }

  @Needs("administer")
  @Mutation(() => SealType, {
    nullable: true,
    description: "Seals all that is stored by now. Null when the log is empty.",
  })
  async sealLog(@Ctx() { services: { sealer } }: Context) {
    await sealer.seal();
    return sealer.latest();
  }

  @Needs("administer")
  @Mutation(() => SigningKeyType, {
    description: "Signs with a new key from now on, and destroys the private half of the old.",
  })
  async rotateSigningKey(@Ctx() { services: { signer, trail }, principal }: Context) {
    const key = await signer.rotate();
    await trail.record(principal, { type: "SigningKeyRotated", data: { key: key.id }, content: null });
    return key;
  }
}
