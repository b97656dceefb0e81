import { ArgsType, type ClassType, Field, Int, ObjectType } from "type-graphql";
import { badInput } from "../../domain/core/errors.ts";
import { type Listing, mapListing } from "../../projections/engine/listing.ts";
import { LimitError } from "../../runtime/core/limits.ts";
import type { Range } from "../../runtime/task/timeline.ts";
import type { Context } from "./context.ts";
import { NonNull, Nullable } from "./decorators.ts";

const DEFAULT_PAGE_SIZE = 100;

@ArgsType()
export class PageArgs {
  @Nullable(() => Int, `How many to give. Default: ${DEFAULT_PAGE_SIZE}.`) first?: number | null;
  @Nullable(() => String, "The `endCursor` of the previous page.") after?: string | null;
}

@ArgsType()
export class TwoWayArgs extends PageArgs {
  @Nullable(() => String, "The `startCursor` of the next page, to get the items just before it.") before?:
    | string
    | null;
  @Nullable(() => Boolean, "Lists from the newest to the oldest.") newestFirst?: boolean | null;
}

@ArgsType()
export class ListArgs extends TwoWayArgs {
  @Nullable(() => Boolean, "Answers at once, even if the read model is behind the log.") allowStale?: boolean | null;
}

@ObjectType({ description: "Where a page begins and ends." })
class PageInfo {
  @NonNull(() => Boolean, "Whether more items follow `endCursor`.") hasNextPage!: boolean;
  @Nullable(() => String, "The cursor to pass as `after` for the next page.") endCursor!: string | null;
  @NonNull(() => Boolean, "Whether items come before `startCursor`. A page that was asked for with `after` says so.")
  hasPreviousPage!: boolean;
  @Nullable(() => String, "The cursor to pass as `before` for the previous page.") startCursor!: string | null;
  @NonNull(() => Int, "How many streams are damaged. Lists leave out what is in them.") damagedStreams!: number;
}

/** Declares the GraphQL type `<name>Connection`. It has `totalCount` only if it is `counted`. */
export function connectionType(name: string, node: () => ClassType, options: { counted: boolean }): ClassType {
  @ObjectType(`${name}Edge`, { description: `One ${name} with its cursor.` })
  class Edge {
    @NonNull(node, "The item.") node!: unknown;

    @NonNull(() => String, "The cursor to pass as `after` to continue from this item.") cursor!: string;
  }

  @ObjectType(`${name}Connection`, { description: `A page of ${name} items, oldest first unless asked otherwise.` })
  class Connection {
    @NonNull(() => [node()], "The items.") nodes!: unknown[];

    @NonNull(() => [Edge], "The items, each with its cursor.") edges!: Edge[];

    @NonNull(() => PageInfo, "Where the page begins and ends.") pageInfo!: PageInfo;
  }
  if (options.counted)
    Field(() => Int, { description: "How many there are on all pages." })(Connection.prototype, "totalCount");
  return Connection;
}

/** A cursor holds an item's sort key, and the id of the log in which that key has a meaning. */
export function cursorOf({ services }: Context, sortKey: string): string {
  return Buffer.from(`${services.log.id}:${sortKey}`).toString("base64url");
}

/** Makes a page begin after a sort key, unless the caller gave a cursor. */
export function startingAfter(context: Context, page: TwoWayArgs, sortKey: number): TwoWayArgs {
  return page.after || page.before ? page : { ...page, after: cursorOf(context, String(sortKey)) };
}

export function positionOf({ services }: Context, cursor: string, form: RegExp, name = "after"): string {
  const [logId, sortKey = ""] = Buffer.from(cursor, "base64url").toString().split(":");
  if (!form.test(sortKey)) throw badInput(`"${name}" is not a cursor of this list.`);
  if (logId !== services.log.id) throw badInput(`"${name}" is a cursor of another log.`);
  return sortKey;
}

/** The format of sort keys in lists that span tasks. */
export const LOG_POSITION = /^\d{16}[\d.]*$/;

export async function connection<T>(
  context: Context,
  { first, after, before, newestFirst }: TwoWayArgs,
  form: RegExp,
  listing: Pick<Listing<T>, "page"> & Partial<Listing<T>>,
) {
  const { limits } = context.services;
  const size = first ?? Math.min(DEFAULT_PAGE_SIZE, limits.pageSize);
  if (size < 0) throw badInput('"first" cannot be negative.');
  if (size > limits.pageSize) throw new LimitError(`A page of ${size} is too large`, "pageSize", limits);
  if (after && before) throw badInput('Give "after" or "before", not both.');
  context.chargeRows(1);
  const cursor = before || after;
  // The page before a cursor is the page after it in the other direction.
  const found = await listing.page(
    cursor ? positionOf(context, cursor, form, before ? "before" : "after") : "",
    size + 1,
    Boolean(newestFirst) !== Boolean(before),
    context.quota.load,
  );
  const edges = found.slice(0, size).map(({ sortKey, item }) => ({ node: item, cursor: cursorOf(context, sortKey) }));
  if (before) edges.reverse();
  context.chargeRows(edges.length);
  const hasMore = found.length > size;
  return {
    edges,
    nodes: edges.map(({ node }) => node),
    pageInfo: {
      hasNextPage: Boolean(before) || hasMore,
      hasPreviousPage: before ? hasMore : Boolean(after),
      startCursor: edges[0]?.cursor ?? cursor ?? null,
      endCursor: edges.at(-1)?.cursor ?? cursor ?? null,
      get damagedStreams() {
        return context.services.readModels.damaged.count();
      },
    },
    get totalCount() {
      return listing.count?.();
    },
  };
}

/** Pages through a read model in the order of the log, and loads the item that each row refers to. */
export function logConnection<Row, T>(
  context: Context,
  list: ListArgs,
  rows: Listing<Row>,
  load: (row: Row) => Promise<T>,
) {
  return connection(context, list, LOG_POSITION, mapListing(rows, load));
}

/** Pages through a list within one task, whose sort keys are revisions. */
export function revisionConnection<T>(
  context: Context,
  page: TwoWayArgs,
  read: (range: Range) => Promise<T[]>,
  revisionOf: (item: T) => number,
) {
  return connection(context, page, /^\d{1,9}$/, {
    async page(after, limit, backward = false) {
      const items = await read({ beyond: after ? Number(after) : null, limit, backward });
      return items.map((item) => ({ sortKey: String(revisionOf(item)), item }));
    },
  });
}

/** Pages through a list that is already in memory. An item's sort key is its number, counted from 1. */
export function indexConnection<T>(context: Context, page: TwoWayArgs, items: readonly T[]) {
  return connection(context, page, /^\d{1,9}$/, {
    count: async () => items.length,
    async page(after, limit, backward) {
      const end = Math.min(items.length, after ? Math.max(0, Number(after) - 1) : Infinity);
      const [from, to] = backward ? [Math.max(0, end - limit), end] : [Number(after), Number(after) + limit];
      const found = items.slice(from, to).map((item, index) => ({ sortKey: String(from + index + 1), item }));
      return backward ? found.reverse() : found;
    },
  });
}
