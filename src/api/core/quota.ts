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
import { sizeOf } from "../../domain/core/json-size.ts";
import { DepthFirstQueue } from "../../runtime/core/depth-first.ts";
import { LimitError, type Limits } from "../../runtime/core/limits.ts";

/** Together well below the size of the database's pool, so that one request leaves room for the others. */
const FIELDS_AT_ONCE = 3;
const ITEMS_AT_ONCE = 3;
const WAITING_FIELDS_MAX = 100_000;
/** What a repeated field that reads something counts as. One that only picks from its parent is one row. */
const READ_ROWS = 10;
/** About what a value takes in memory beside its text. */
const VALUE_BYTES = 32;

/**
 * What one request may still read and answer. Its reads take turns, and each is counted as it ends, so a request
 * that passes a limit has gone past it by a few payloads at most. From then on it does no more work.
 */
export class RequestQuota {
  private exceeded: LimitError | undefined;
  private refusal: GraphQLError | undefined;
  private rows = 0;
  private readonly bytes = { loaded: 0, shown: 0 };
  private readonly fields = new DepthFirstQueue(FIELDS_AT_ONCE);
  private readonly items = new DepthFirstQueue(ITEMS_AT_ONCE);
  /** By the place of an object in the answer, the fields that it has under an alias. */
  private readonly aliased = new WeakMap<object, Set<string>>();

  constructor(private readonly limits: Limits) {}

  /** Lists nest, so the page size alone does not bound a request. */
  chargeRows(rows: number): void {
    this.rows += rows;
    if (this.rows > this.limits.rowsPerRequest) this.stop("The request reads too many rows", "rowsPerRequest");
  }

  /** Loads what a list will hold, which takes memory whether or not the answer shows it. */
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

  /** Runs a field's resolver, in its turn if it `reads`, and counts what it adds to the answer. */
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

  /** Past a limit, an answer has that error once, and no part of its data. Mutations show which of them took effect. */
  finalize<Result extends FormattedExecutionResult>(
    result: Result,
    operation: OperationDefinitionNode | null | undefined,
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

  /** Aliases multiply the work for each row, and a short answer does not show it. */
  private isRepeat({ path, fieldName }: GraphQLResolveInfo): boolean {
    if (path.key === fieldName || !path.prev) return false;
    const names = this.aliased.get(path.prev) ?? new Set();
    const isRepeat = names.has(fieldName);
    this.aliased.set(path.prev, names.add(fieldName));
    return isRepeat;
  }

  /** An error for each field that is left would itself take the heap, so they share one. */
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

/** Puts every field under the allowance of its request, so that a new field is bounded with no code of its own. */
export function enforceQuota(schema: GraphQLSchema): void {
  for (const type of Object.values(schema.getTypeMap())) {
    if (isObjectType(type) && !isIntrospectionType(type)) Object.values(type.getFields()).forEach(meter);
  }
}

function meter(field: GraphQLField<unknown, { quota: RequestQuota }>): void {
  const inner = field.resolve ?? defaultFieldResolver;
  // Most fields only pick from their parent, and need not wait. One that has ever given a promise reads something.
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
