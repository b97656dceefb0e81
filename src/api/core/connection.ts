import { ArgsType, type ClassType, Field, Int, ObjectType } from "type-graphql";
import { PerdureError } from "../../domain/core/errors.ts";
import type { Listing } from "../../projections/engine/listing.ts";
import { LimitError } from "../../runtime/core/limits.ts";
import type { Context } from "./context.ts";

const DEFAULT_PAGE_SIZE = 100;

@ArgsType()
export class PageArgs {
  @Field(() => Int, { nullable: true, description: `How many to give. Default: ${DEFAULT_PAGE_SIZE}.` })
  first?: number | null;

  @Field(() => String, { nullable: true, description: "The `endCursor` of the page before." })
  after?: string | null;
}

@ArgsType()
export class ListArgs extends PageArgs {
  @Field(() => Boolean, { nullable: true, description: "Answer at once, even if the read model is behind the log." })
  allowStale?: boolean | null;

  @Field(() => Boolean, { nullable: true, description: "Go from the newest to the oldest." })
  newestFirst?: boolean | null;
}

@ObjectType({ description: "Where a page ends." })
class PageInfo {
  @Field(() => Boolean, { description: "Whether more follows `endCursor`." })
  hasNextPage!: boolean;

  @Field(() => String, { nullable: true, description: "Pass it as `after` for the next page." })
  endCursor!: string | null;

  @Field(() => Int, { description: "How many damaged streams are set aside. Lists leave out what is in them." })
  damagedStreams!: number;
}

/** The type `<name>Connection`, with `totalCount` where that is cheap to know. */
export function connectionType(name: string, node: () => ClassType, options: { counted: boolean }): ClassType {
  @ObjectType(`${name}Edge`, { description: `One ${name} and its place in the list.` })
  class Edge {
    @Field(node, { description: "The item." })
    node!: unknown;

    @Field(() => String, { description: "Pass it as `after` to go on from this item." })
    cursor!: string;
  }

  @ObjectType(`${name}Connection`, { description: `A page of ${name} items, oldest first unless asked otherwise.` })
  class Connection {
    @Field(() => [node()], { description: "The items." })
    nodes!: unknown[];

    @Field(() => [Edge], { description: "The items, each with its cursor." })
    edges!: Edge[];

    @Field(() => PageInfo, { description: "Where the page ends." })
    pageInfo!: PageInfo;
  }
  if (options.counted)
    Field(() => Int, { description: "How many there are on all pages." })(Connection.prototype, "totalCount");
  return Connection;
}

/** A cursor holds an item's sort key, and the id of the log in which that key has a meaning. */
export function cursorOf({ services }: Context, sortKey: string): string {
  return Buffer.from(`${services.log.id}:${sortKey}`).toString("base64url");
}

export function positionOf({ services }: Context, cursor: string, form: RegExp): string {
  const [logId, sortKey = ""] = Buffer.from(cursor, "base64url").toString().split(":");
  if (!form.test(sortKey)) throw new PerdureError("BAD_USER_INPUT", '"after" is not a cursor of this list.');
  if (logId !== services.log.id) throw new PerdureError("BAD_USER_INPUT", '"after" is a cursor of another log.');
  return sortKey;
}

/** The form of the places in a list across tasks. */
export const LOG_POSITION = /^\d{16}[\d.]*$/;

export async function connection<T>(
  context: Context,
  { first, after, newestFirst }: ListArgs,
  form: RegExp,
  listing: Pick<Listing<T>, "page"> & Partial<Listing<T>>,
) {
  const { limits } = context.services;
  const size = first ?? Math.min(DEFAULT_PAGE_SIZE, limits.pageSize);
  if (size < 0) throw new PerdureError("BAD_USER_INPUT", '"first" cannot be negative.');
  if (size > limits.pageSize) throw new LimitError(`A page of ${size} is too large`, "pageSize", limits);
  context.chargeRows(1);
  const found = await listing.page(
    after ? positionOf(context, after, form) : "",
    size + 1,
    newestFirst ?? false,
    context.quota.load,
  );
  const edges = found.slice(0, size).map(({ sortKey, item }) => ({ node: item, cursor: cursorOf(context, sortKey) }));
  context.chargeRows(edges.length);
  return {
    edges,
    nodes: edges.map(({ node }) => node),
    pageInfo: {
      hasNextPage: found.length > size,
      endCursor: edges.at(-1)?.cursor ?? after ?? null,
      get damagedStreams() {
        return context.damagedStreams();
      },
    },
    get totalCount() {
      return listing.count?.();
    },
  };
}

/** A list of one task whose places are revisions. */
export function revisionConnection<T>(
  context: Context,
  page: PageArgs,
  read: (after: number, limit: number) => Promise<T[]>,
  revisionOf: (item: T) => number,
) {
  return connection(context, page, /^\d{1,9}$/, {
    page: async (after, limit) =>
      (await read(Number(after || -1), limit)).map((item) => ({ sortKey: String(revisionOf(item)), item })),
  });
}

/** A list that is at hand whole. */
export function indexConnection<T>(context: Context, page: PageArgs, items: readonly T[]) {
  return connection(context, page, /^\d{1,9}$/, {
    count: async () => items.length,
    page: async (after, limit) =>
      items
        .slice(Number(after), Number(after) + limit)
        .map((item, index) => ({ sortKey: String(Number(after) + index + 1), item })),
  });
}
