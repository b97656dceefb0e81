import { Args, Ctx, ID, Int, type Maybe, ObjectType, Query, Resolver } from "type-graphql";
import { taskIdOf } from "../../domain/log/streams.ts";
import { connectionType, indexConnection, TwoWayArgs } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { NonNull, Nullable, NullableArg } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { TenantArg } from "../core/tenancy.ts";

@ObjectType("DamagedStream", {
  description: "A stream that cannot be read, and that lists and workers therefore skip.",
})
class DamagedStreamType {
  @NonNull(() => String, "The stream's name in the log.") stream!: string;
  @Nullable(() => ID, "The task that the stream belongs to, if any.") taskId!: string | null;
  @NonNull(() => Int, "The revision at which the damage was found.") revision!: number;
  @NonNull(() => String, "What is wrong with the stream.") problem!: string;
}

const DamagedStreamConnection = connectionType("DamagedStream", () => DamagedStreamType, { counted: true });

@Resolver()
export class DamageResolver {
  @Needs("inspect")
  @Query(() => DamagedStreamConnection, {
    description: "Lists the streams that lists, exports and the queue leave out. A rebuild brings a repaired one back.",
  })
  async damagedStreams(
    @NullableArg("taskId", () => ID) taskId: Maybe<string>,
    @Args(() => TwoWayArgs) page: TwoWayArgs,
    @TenantArg() _tenant: Maybe<string>,
    @Ctx() context: Context,
  ) {
    const found = (await context.services.readModels.damaged.list())
      .map((damage) => ({ ...damage, taskId: taskIdOf(damage.stream) }))
      .filter((damage) => !taskId || damage.taskId === taskId);
    return indexConnection(context, page, found);
  }
}
