import {
  Arg,
  Args,
  ArgsType,
  Ctx,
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
import { type Seal, sealSchema } from "../../domain/audit/seal.ts";
import type { Timestamp } from "../../domain/audit/timestamp.ts";
import { badInput } from "../../domain/core/errors.ts";
import { PROBLEMS_MAX, type Verified } from "../../runtime/audit/findings.ts";
import type { Signer } from "../../runtime/audit/ports.ts";
import type { Proofs } from "../../runtime/audit/proofs.ts";
import type { Sealer } from "../../runtime/audit/sealer.ts";
import { reconcileWithSetAside } from "../../runtime/audit/set-aside.ts";
import type { ExportRecord, Trail } from "../../runtime/audit/trail.ts";
import type { Verifier } from "../../runtime/audit/verifier.ts";
import type { Problem } from "../../runtime/log/integrity.ts";
import type { Caller } from "../../runtime/task/caller.ts";
import { connectionType, PageArgs, revisionConnection } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { NonNull, Nullable } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar, JsonScalar } from "../core/scalars.ts";
import { subscription } from "../core/subscription.ts";

declare module "../core/services.ts" {
  interface Services {
    proofs: Proofs;
    logExport(caller: Caller, data: ExportRecord): Promise<void>;
  }
  interface WholeLog {
    sealer: Sealer;
    signer: Signer;
    verifier: Verifier;
    trail: Trail;
  }
}

@ObjectType("Problem", { description: "Something in the log or a read model that differs from what was stored." })
export class ProblemType {
  @Nullable(() => String, "The stream with the problem. It is null for a read model.") stream!: string | null;
  @Nullable(() => Int, "The first revision that is known to be bad.") revision!: number | null;
  @NonNull(() => String, "What is wrong.") message!: string;
}

@ObjectType("Seal", {
  description: "A signed Merkle root over the heads of the streams that changed since the previous seal.",
})
class SealType {
  @NonNull(() => Int, "The seal's number, counted from 0.") number!: number;
  @NonNull(() => DateTimeScalar, "When the seal was signed.") at!: string;
  @NonNull(() => String, "The Merkle root, in hex.") root!: string;
  @Nullable(() => String, "The digest of the previous seal.") previous!: string | null;
  @NonNull(() => String, "The id of the signing key.") key!: string;
  @NonNull(() => String, "The Ed25519 signature, in base64.") signature!: string;
}

@ObjectType("Timestamp", {
  description: "An RFC 3161 authority's word that a seal existed at a time, and so did every seal before it.",
})
export class TimestampType {
  @NonNull(() => Int, "The number of the seal that was stamped.") seal!: number;
  @NonNull(() => DateTimeScalar, "The time that the authority gave.") at!: string;
  @NonNull(() => String, "The subject of the certificate that signed the token.") authority!: string;
  @NonNull(() => Boolean, "Whether that certificate was traced to one in `audit.seals.timestamp.ca`.")
  trusted!: boolean;
  @NonNull(() => String, "What was stamped: the SHA-256 of the seal's signed statement, in hex.") digest!: string;
  @NonNull(() => String, "The TimeStampToken in DER, as base64.") token!: string;
}

@ObjectType("SigningKey", { description: "A key that signs seals, now or in the past." })
class SigningKeyType {
  @NonNull(() => String, "The id by which seals name the key.") id!: string;
  @NonNull(() => String, "The public key, in PEM.") publicKey!: string;
}

@ObjectType("Verification", { description: "What a check of the log found." })
class VerificationType {
  @NonNull(() => Boolean, "Whether the check found no problem.") ok!: boolean;
  @NonNull(() => Boolean, "Whether the check has finished. It is false in a progress report.") done!: boolean;
  @NonNull(() => Float, "How many events the check has read.") events!: number;
  @NonNull(() => Float, "How many of those events it has compared with the read models.") comparedEvents!: number;
  @NonNull(() => Float, "How many events came after `seal`, so that no signature covers them.") unsealedEvents!: number;
  @Nullable(() => SealType, "The latest seal that covers what was checked.") seal!: Seal | null;
  @Nullable(() => TimestampType, "The latest valid timestamp. For a task, it is the first that vouches for `seal`.")
  timestamp!: Timestamp | null;
  @NonNull(() => [ProblemType], "The first problem of each stream, in the order found, up to 100.")
  problems!: Problem[];
  @NonNull(() => Boolean, "Whether `problems` is full, so that there may be more.") mayHaveMore!: boolean;
}

const SealConnection = connectionType("Seal", () => SealType, { counted: false });

@ArgsType()
class VerifyArgs {
  @Nullable(() => Boolean, "Also builds the read models again, and compares them.") deep?: boolean | null;
  @Nullable(() => JsonScalar, "A seal that was kept outside the log. The log must contain it.") anchor?: unknown;
}

const report = (found: Verified, done = true, comparedEvents = 0): VerificationType => ({
  ...found,
  ok: found.problems.length === 0,
  mayHaveMore: found.problems.length >= PROBLEMS_MAX,
  done,
  comparedEvents,
});

async function* verifying(
  { deep, anchor }: VerifyArgs,
  { services, verifier, readModels }: Context["wholeLog"],
): AsyncGenerator<VerificationType> {
  const kept = anchor ? sealSchema.safeParse(anchor).data : undefined;
  if (anchor && !kept) throw badInput('"anchor" is not a seal.');
  let last: Verified | undefined;
  for await (const found of verifier.log(kept)) {
    last = found;
    yield report(found, false);
  }
  if (!last) return;
  await reconcileWithSetAside(services.log, last.problems, () => services.readModels.damaged.list());
  let compared = 0;
  for await (const events of deep && last.problems.length === 0 ? readModels.compareWithLog(last.problems) : []) {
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
    for await (const each of verifying(args, context.wholeLog)) if (each.done) return each;
    return undefined;
  }

  @Needs("audit")
  @Subscription(() => VerificationType, {
    description: "Runs `verifyLog`, and sends progress reports along the way.",
    subscribe: ({ args, context }: SubscribeResolverData<unknown, VerifyArgs, Context>) => {
      const { wholeLog } = context;
      return subscription(context, () => verifying(args, wholeLog));
    },
  })
  verification(@Root() progress: VerificationType, @Args(() => VerifyArgs) _args: VerifyArgs) {
    return progress;
  }

  @Needs("audit")
  @Query(() => VerificationType, { description: "Checks one task's stream against the seals that name it." })
  async verifyTask(@Arg("id", () => ID) id: string, @Ctx() { services }: Context) {
    return report(await services.proofs.verifyTask(id));
  }

  @Needs("audit")
  @Query(() => SealConnection, { description: "Lists the seals as they are stored." })
  seals(@Args(() => PageArgs) page: PageArgs, @Ctx() context: Context) {
    const { sealer } = context.wholeLog;
    return revisionConnection(
      context,
      page,
      ({ beyond, limit }) => sealer.page(beyond ?? -1, limit),
      ({ number }) => number,
    );
  }

  @Needs("audit")
  @Query(() => [SigningKeyType], { description: "Lists the public keys of the seals. The last is the one in use." })
  signingKeys(@Ctx() { services }: Context) {
    return services.proofs.signingKeys();
  }

  @Needs("administer")
  @Mutation(() => SealType, {
    nullable: true,
    description: "Seals every event stored so far. It returns null if the log is empty.",
  })
  async sealLog(@Ctx() { wholeLog: { sealer } }: Context) {
    await sealer.seal({ evenIfQuiet: true });
    return sealer.latest();
  }

  @Needs("administer")
  @Mutation(() => SigningKeyType, {
    description: "Signs with a new key from now on, and destroys the old private key.",
  })
  async rotateSigningKey(@Ctx() { wholeLog: { signer, trail }, principal }: Context) {
    const key = await signer.rotate();
    await trail.record(null, principal, { type: "SigningKeyRotated", data: { key: key.id }, content: null });
    return key;
  }
}
