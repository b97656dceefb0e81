import { Ctx, FieldResolver, Resolver, Root } from "type-graphql";
import type { Chain } from "../../runtime/audit/why.ts";
import { WhyType } from "../audit/why.ts";
import type { Context } from "../core/context.ts";
import { JsonScalar } from "../core/scalars.ts";

@Resolver(() => WhyType)
export class WhyMemoryFields {
  @FieldResolver(() => JsonScalar, { description: "The memories that were recalled into that request." })
  async memories(@Root() { task, reply }: Chain, @Ctx() context: Context) {
    const { memory } = await context.stateOf({ id: task.id, revision: reply });
    const event = await context.event(task.id, memory?.shownRevision ?? null);
    return event?.type === "MemoriesRecalled"
      ? (event.content?.memories ?? event.data.shown.map((id) => ({ id })))
      : [];
  }
}
