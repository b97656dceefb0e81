import {
  defaultFieldResolver,
  type FormattedExecutionResult,
  GraphQLError,
  type GraphQLField,
  type GraphQLFormattedError,
  type GraphQLResolveInfo,
  type GraphQLSchema,
  getNamedType,
  isIntrospectionType,
  isLeafType,
  isNonNullType,
  isObjectType,
  type OperationDefinitionNode,
  responsePathAsArray,
} from "graphql";
import type { Maybe } from "type-graphql";
import { sizeOf } from "../../domain/core/json-size.ts";
import { LimitError, type Limits } from "../../runtime/core/limits.ts";
import { DepthFirstQueue } from "./depth-first-queue.ts";

/** These two add up to well below the size of the database's pool, so one request leaves room for others. */
const FIELDS_AT_ONCE = 3;
const ITEMS_AT_ONCE = 3;
const WAITING_FIELDS_MAX = 100_000;
/** How many rows a repeated field counts as if it reads something. A field that reads nothing counts as one. */
const READ_ROWS = 10;
/** Roughly the memory that a value takes, apart from its text. */
const VALUE_BYTES = 32;

/**
 * Limits the rows that one request reads, and the bytes that it loads and returns. Only a few reads run at once, so a
 * request overshoots a limit by a few payloads at most. Once it has exceeded a limit, it does no more work.
 */
export class RequestQuota {
  private exceeded: LimitError | undefined;
  private refusal: GraphQLError | undefined;
  private rows = 0;
  private readonly bytes = { loaded: 0, shown: 0 };
  private readonly fields = new DepthFirstQueue(FIELDS_AT_ONCE);
  private readonly items = new DepthFirstQueue(ITEMS_AT_ONCE);
  /** For each object in the response, the fields that were requested under an alias. */
  private readonly aliased = new WeakMap<object, Set<string>>();

  constructor(private readonly limits: Limits) {}

  /** Lists nest, so the page size alone does not bound a request. */
  chargeRows(rows: number): void {
    this.rows += rows;
    if (this.rows > this.limits.rowsPerRequest) this.stop("The request reads too many rows", "rowsPerRequest");
  }

  /** Loads an item of a list and counts its size, since it takes memory even if the response does not show it. */
  readonly load = <T>(read: () => Promise<T>): Promise<T> =>
    this.items.run(0, async () => {
      if (this.exceeded) throw this.exceeded;
      const loaded = await read();
      this.chargeBytes("loaded", this.bytesOf(loaded));
      return loaded;
    });

  bytesOf(value: unknown): number {
    const { responseBytes } = this.limits;
    const { bytes, values } = sizeOf(value, { bytes: responseBytes, values: responseBytes / VALUE_BYTES });
    return bytes + values * VALUE_BYTES;
  }

  /** Runs a field's resolver, through the queue if it `reads`, and counts what it adds to the response. */
  resolve(resolver: () => unknown, info: GraphQLResolveInfo, reads: boolean): unknown {
    const show = (value: unknown) => {
      const isLeaf = isLeafType(getNamedType(info.returnType));
      this.chargeBytes("shown", (isLeaf ? this.bytesOf(value) : VALUE_BYTES) + String(info.path.key).length);
      // If an item is refused at once, graphql leaves the rejections of the items before it unhandled.
      return !isLeaf && Array.isArray(value) ? value.map(async (item) => item) : value;
    };
    const attempt = () => {
      if (this.exceeded) return this.refuse(this.exceeded, info);
      try {
        if (this.fields.waiting > WAITING_FIELDS_MAX) this.stop("The answer has too many fields", "responseBytes");
        const value = resolver();
        return value instanceof Promise ? value.then(show).catch((error) => this.refuse(error, info)) : show(value);
      } catch (error) {
        return this.refuse(error, info);
      }
    };
    try {
      if (!this.exceeded && this.isRepeat(info)) this.chargeRows(reads ? READ_ROWS : 1);
    } catch (error) {
      return this.refuse(error, info);
    }
    const waits = reads && !this.exceeded && this.fields.waiting <= WAITING_FIELDS_MAX;
    return waits ? this.fields.run(responsePathAsArray(info.path).length, attempt) : attempt();
  }

  /**
   * If a limit was exceeded, reports that once and drops the data. A mutation keeps its data, to show what took effect.
   */
  finalize<Result extends FormattedExecutionResult>(
    result: Result,
    operation: Maybe<OperationDefinitionNode>,
    present: (error: GraphQLError) => GraphQLFormattedError,
  ): Result {
    if (!this.refusal) return result;
    const refusal = present(this.refusal);
    if (operation?.operation !== "mutation") return { ...result, data: null, errors: [refusal] };
    return {
      ...result,
      errors: [refusal, ...(result.errors ?? []).filter(({ message }) => message !== refusal.message)],
    };
  }

  /** Aliases can repeat a field's work for each row while the response stays small, so repeats are counted as rows. */
  private isRepeat({ path, fieldName }: GraphQLResolveInfo): boolean {
    if (path.key === fieldName || !path.prev) return false;
    const names = this.aliased.get(path.prev) ?? new Set();
    const isRepeat = names.has(fieldName);
    this.aliased.set(path.prev, names.add(fieldName));
    return isRepeat;
  }

  /** The remaining fields share one error, because an error for each of them could exhaust the heap. */
  private refuse(error: unknown, { fieldNodes, path, returnType }: GraphQLResolveInfo): null {
    if (!this.exceeded || error !== this.exceeded) throw error;
    if (this.refusal && !isNonNullType(returnType)) return null;
    this.refusal ??= new GraphQLError(this.exceeded.message, {
      nodes: fieldNodes,
      path: responsePathAsArray(path),
      originalError: this.exceeded,
    });
    throw this.refusal;
  }

  private chargeBytes(kind: keyof RequestQuota["bytes"], bytes: number): void {
    this.bytes[kind] += bytes;
    if (this.bytes[kind] > this.limits.responseBytes) this.stop("The answer is too large", "responseBytes");
  }

  private stop(what: string, limit: keyof Limits): never {
    this.exceeded ??= new LimitError(`${what}. Ask for smaller pages or fewer fields`, limit, this.limits);
    throw this.exceeded;
  }
}

/** Applies the request's quota to every field, so that a new field is limited without code of its own. */
export function enforceQuota(schema: GraphQLSchema): void {
  for (const type of Object.values(schema.getTypeMap())) {
    if (isObjectType(type) && !isIntrospectionType(type)) Object.values(type.getFields()).forEach(meter);
  }
}

function meter(field: GraphQLField<unknown, { quota: RequestQuota }>): void {
  const inner = field.resolve ?? defaultFieldResolver;
  // Most fields only pick from their parent and skip the queue. One that has ever returned a promise is queued.
  let reads = false;
  field.resolve = (source, args, context, info) => {
    const resolver = () => {
      const value = inner(source, args, context, info);
      reads ||= value instanceof Promise;
      return value;
    };
    return context.quota.resolve(resolver, info, reads);
  };
}
