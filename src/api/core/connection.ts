import { ArgsType, type ClassType, Field, Int, ObjectType } from "type-graphql";
import { badInput } from "../../domain/core/errors.ts";
import { type Listing, mapListing } from "../../projections/engine/listing.ts";
import { LimitError } from "../../runtime/core/limits.ts";
import type { Context } from "./context.ts";
import { NonNull, Nullable } from "./decorators.ts";

const DEFAULT_PAGE_SIZE = 100;

@ArgsType()
export class PageArgs {
  @Nullable(() => Int, `How many to give. Default: ${DEFAULT_PAGE_SIZE}.`) first?: number | null;
  @Nullable(() => String, "The `endCursor` of the previous page.") after?: string | null;
}

@ArgsType()
export class ListArgs extends PageArgs {
  @Nullable(() => Boolean, "Answers at once, even if the read model is behind the log.") allowStale?: boolean | null;
  @Nullable(() => Boolean, "Lists from the newest to the oldest.") newestFirst?: boolean | null;
}

@ObjectType({ description: "Where a page ends." })
class PageInfo {
  @NonNull(() => Boolean, "Whether more items follow `endCursor`.") hasNextPage!: boolean;
  @Nullable(() => String, "The cursor to pass as `after` for the next page.") endCursor!: string | null;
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

    @NonNull(() => PageInfo, "Where the page ends.") pageInfo!: PageInfo;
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
  if (!form.test(sortKey)) throw badInput('"after" is not a cursor of this list.');
  if (logId !== services.log.id) throw badInput('"after" is a cursor of another log.');
  return sortKey;
}

/** The format of sort keys in lists that span tasks. */
export const LOG_POSITION = /^\d{16}[\d.]*$/;

export async function connection<T>(
  context: Context,
  { first, after, newestFirst }: ListArgs,
  form: RegExp,
  listing: Pick<Listing<T>, "page"> & Partial<Listing<T>>,
) {
  const { limits } = context.services;
  const size = first ?? Math.min(DEFAULT_PAGE_SIZE, limits.pageSize);
  if (size < 0) throw badInput('"first" cannot be negative.');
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
  page: PageArgs,
  read: (after: number, limit: number) => Promise<T[]>,
  revisionOf: (item: T) => number,
) {
  return connection(context, page, /^\d{1,9}$/, {
    page: async (after, limit) =>
      (await read(Number(after || -1), limit)).map((item) => ({ sortKey: String(revisionOf(item)), item })),
  });
}

/** Pages through a list that is already in memory. */
export function indexConnection<T>(context: Context, page: PageArgs, items: readonly T[]) {
  return connection(context, page, /^\d{1,9}$/, {
    count: async () => items.length,
    page: async (after, limit) =>
      items
        .slice(Number(after), Number(after) + limit)
        .map((item, index) => ({ sortKey: String(Number(after) + index + 1), item })),
  });
}
