import {
  type ExecutionArgs,
  type ExecutionResult,
  execute,
  GraphQLError,
  getNamedType,
  getNullableType,
  getOperationAST,
  isListType,
  TypeInfo,
  visit,
  visitWithTypeInfo,
} from "graphql";
import { CorruptLogError } from "../../domain/log/envelope.ts";
import type { Context } from "./context.ts";

/** Each round excludes at least one more stream, so a request that runs out of rounds leaves fewer for the next. */
const ROUNDS_MAX = 10;

const isQuery = ({ document, operationName }: ExecutionArgs) =>
  getOperationAST(document, operationName)?.operation === "query";

/**
 * A query may be the first to find a damaged stream. Reporting it removes the stream from the read models, so the query
 * is run again and lists the rest. Returns undefined if there was no reason to run it again.
 */
export async function rerunWithoutDamaged(
  args: ExecutionArgs,
  errors: readonly GraphQLError[] | undefined,
): Promise<ExecutionResult | undefined> {
  const context = args.contextValue as Context;
  const { log, readModels } = context.services;
  let result: ExecutionResult | undefined;
  for (let round = 0, setAside = 0; round < ROUNDS_MAX; round++) {
    const met = ((result ? result.errors : errors) ?? []).map(causeOf).filter((it) => it instanceof CorruptLogError);
    for (const damage of new Map(met.map((each) => [each.ref.stream, each])).values()) await log.report(damage);
    if (met.length === 0 || !isQuery(args)) break;
    const before = setAside;
    setAside = await readModels.damaged.count().catch(() => before);
    if (setAside === before) break;
    await context.renew();
    result = await execute(args);
  }
  return result;
}

/**
 * Returns the `extensions` for a response with a list, so that every client learns that damaged streams are left out.
 */
export async function damageNotice(args: ExecutionArgs): Promise<{ damagedStreams: number } | undefined> {
  if (!isQuery(args) || !asksForList(args)) return undefined;
  // The response is ready, so a failure to count must not fail it.
  const damagedStreams = await (args.contextValue as Context).services.readModels.damaged.count().catch(() => 0);
  return damagedStreams > 0 ? { damagedStreams } : undefined;
}

export async function executeWithoutDamaged(args: ExecutionArgs): Promise<ExecutionResult> {
  const first = await execute(args);
  const result = (await rerunWithoutDamaged(args, first.errors)) ?? first;
  const extensions = await damageNotice(args);
  return extensions ? { ...result, extensions } : result;
}

function asksForList({ schema, document }: ExecutionArgs): boolean {
  const types = new TypeInfo(schema);
  let found = false;
  const onField = () => {
    const type = types.getParentType() === schema.getQueryType() ? types.getType() : undefined;
    if (type) found ||= isListType(getNullableType(type)) || getNamedType(type).name.endsWith("Connection");
    return false;
  };
  visit(document, visitWithTypeInfo(types, { Field: onField }));
  return found;
}

function causeOf(error: unknown): unknown {
  return error instanceof GraphQLError && error.originalError ? causeOf(error.originalError) : error;
}
