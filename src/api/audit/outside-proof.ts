import { Ctx, Float, Int, type Maybe, ObjectType, Query, Resolver } from "type-graphql";
import { badInput } from "../../domain/core/errors.ts";
import type { ScheduledVerifier } from "../../runtime/audit/scheduled-verifier.ts";
import type { Stamper } from "../../runtime/audit/stamper.ts";
import type { Problem } from "../../runtime/log/integrity.ts";
import type { Context } from "../core/context.ts";
import { NonNull, Nullable, NullableArg } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar } from "../core/scalars.ts";
import { ProblemType, TimestampType } from "./verification.ts";

declare module "../core/services.ts" {
  interface WholeLog {
    stamper: Stamper;
    scheduledVerifier: ScheduledVerifier;
  }
}

@ObjectType("ScheduledVerification", { description: "The result of one run of `audit.verify`." })
class ScheduledVerificationType {
  @NonNull(() => Boolean, "Whether it found no problem.") ok!: boolean;
  @NonNull(() => DateTimeScalar, "When it began.") startedAt!: string;
  @NonNull(() => DateTimeScalar, "When it finished.") finishedAt!: number;
  @Nullable(() => DateTimeScalar, "When the runs began to fail, if this one did.") failingSince!: string | null;
  @NonNull(() => Float, "How many events it checked that were stored since the run before.") newEvents!: number;
  @NonNull(() => Float, "How many older events it checked again.") oldEvents!: number;
  @NonNull(() => Int, "How many segments of the archive it checked.") segments!: number;
  @NonNull(() => [ProblemType], "What it found, up to 100 problems.") problems!: Problem[];
}

@Resolver()
export class OutsideProofResolver {
  @Needs("audit")
  @Query(() => TimestampType, {
    nullable: true,
    description:
      "Gives the first timestamp that vouches for a seal, or with no `seal` the latest. It is as it was stored, and `verifyLog` checks it again.",
  })
  timestamp(@NullableArg("seal", () => Int) seal: Maybe<number>, @Ctx() { wholeLog }: Context) {
    if ((seal ?? 0) < 0) throw badInput('"seal" is a seal\'s number, which is 0 or more.');
    return wholeLog.stamper.find(seal ?? undefined);
  }

  @Needs("audit")
  @Query(() => ScheduledVerificationType, {
    nullable: true,
    description: "Gives the result of the last scheduled verification, or null before the first.",
  })
  lastVerification(@Ctx() { wholeLog }: Context) {
    return wholeLog.scheduledVerifier.last();
  }

  @Needs("audit")
  @Query(() => DateTimeScalar, {
    nullable: true,
    description: "Says when the next scheduled verification is due, or null if the config has no `audit.verify`.",
  })
  nextVerificationAt(@Ctx() { wholeLog }: Context) {
    return wholeLog.scheduledVerifier.nextAt();
  }
}
