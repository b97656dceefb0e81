import {
  type ExecutionArgs,
  type ExecutionResult,
  type FormattedExecutionResult,
  type GraphQLError,
  type GraphQLSchema,
  getOperationAST,
  parse,
  subscribe,
  validate,
} from "graphql";
import type { Context } from "../core/context.ts";
import { executeWithoutDamaged } from "../core/damage.ts";
import { presentError } from "../core/errors.ts";
import { checkRequestShape } from "../core/limits.ts";
import { checkPageSizes, checkQueryDepth } from "../core/query-size.ts";
import { documentCache } from "./documents.ts";

export interface Operation {
  query: string;
  operationName?: string | null | undefined;
  variables?: Record<string, unknown> | null | undefined;
}

const validDocuments = documentCache();

/** Makes the checks of Apollo's plugins, for the transports in which those do not run. */
export function prepareOperation(
  schema: GraphQLSchema,
  context: Context,
  given: Operation,
): ExecutionArgs | readonly GraphQLError[] {
  const { query, operationName, variables } = given;
  const { limits } = context.services;
  checkRequestShape(given, limits);
  const known = validDocuments.get(query);
  const document = known ?? parse(query);
  const errors = known ? [] : validate(schema, document);
  if (errors.length > 0) return errors;
  validDocuments.set(query, document);
  checkQueryDepth(document, limits);
  const operation = getOperationAST(document, operationName);
  if (operation) checkPageSizes({ document, operation, variables }, limits);
  return { schema, document, operationName, variableValues: variables, contextValue: context };
}

export const isSubscription = ({ document, operationName }: ExecutionArgs): boolean =>
  getOperationAST(document, operationName)?.operation === "subscription";

export function presentResult(args: ExecutionArgs, { errors, ...result }: ExecutionResult): FormattedExecutionResult {
  if (!errors) return result;
  const { quota, services } = args.contextValue as Context;
  const present = (error: GraphQLError) => presentError(error, services.logger);
  const operation = getOperationAST(args.document, args.operationName);
  return quota.finalize({ ...result, errors: errors.map(present) }, operation, present);
}

/** Runs an operation of any kind, until it ends or the signal aborts. A failure is its last result. */
export async function* resultsOf(
  schema: GraphQLSchema,
  context: Context,
  operation: Operation,
  signal?: AbortSignal,
): AsyncGenerator<FormattedExecutionResult> {
  const failure = (errors: readonly unknown[]) => ({
    errors: errors.map((error) => presentError(error, context.services.logger)),
  });
  let leave = () => {};
  try {
    const args = prepareOperation(schema, context, operation);
    if (!("document" in args)) return yield failure(args);
    const results = await (isSubscription(args) ? subscribe(args) : executeWithoutDamaged(args));
    if (!(Symbol.asyncIterator in results)) return yield presentResult(args, results);
    leave = () => void results.return().catch(() => {});
    if (signal?.aborted) return leave();
    signal?.addEventListener("abort", leave);
    for await (const result of results) yield presentResult(args, result);
  } catch (error) {
    if (!signal?.aborted) yield failure([error]);
  } finally {
    signal?.removeEventListener("abort", leave);
  }
}
