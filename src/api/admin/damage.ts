import { Args, Ctx, Field, ID, Int, ObjectType, Query, Resolver } from "type-graphql";
import { taskIdOf } from "../../domain/log/streams.ts";
import { connectionType, indexConnection, PageArgs } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { Needs } from "../core/permissions.ts";

@ObjectType("DamagedStream", { description: "A stream that cannot be read, and that has been set aside." })
class DamagedStreamType {
  @Field(() => String, { description: "Its name in the log." })
  stream!: string;

  @Field(() => ID, { nullable: true, description: "The task whose stream it is." })
  taskId!: string | null;

  @Field(() => Int, { description: "Where the damage was met." })
  revision!: number;

  @Field(() => String, { description: "What is wrong." })
  problem!: string;
}

const DamagedStreamConnection = connectionType("DamagedStream", () => DamagedStreamType, { counted: true });

@Resolver()
export class DamageResolver {
  @Needs("inspect")
  @Query(() => DamagedStreamConnection, {
    description:
      "The streams that lists, exports and the queue leave out, by name. A rebuild brings a repaired one back.",
  })
  async damagedStreams(@Args(() => PageArgs) page: PageArgs, @Ctx() context: Context) {
    const found = await context.services.readModels.damaged.list();
    return indexConnection(
      context,
      page,
      found.map((damage) => ({ ...damage, taskId: taskIdOf(damage.stream) })),
    );
  }
}
