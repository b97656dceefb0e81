import { enforceTenancy } from "./tenancy.ts";
import "reflect-metadata";
import { type GraphQLSchema, lexicographicSortSchema, printSchema } from "graphql";
import { buildSchemaSync } from "type-graphql";
import { enforceInputLimits } from "./input-limits.ts";
import { enforcePermissions } from "./permissions.ts";
import { enforceQuota } from "./quota.ts";

export type ResolverClass = new () => object;

/** Resolvers get all that they need from the context, so one schema can serve every server in the process. */
export function buildApiSchema([first, ...rest]: ResolverClass[]): GraphQLSchema {
  if (!first) throw new Error("No feature has a resolver.");
  const built = buildSchemaSync({
    resolvers: [first, ...rest],
    // type-graphql insists on one, though each subscription here has its own source: a cursor on the log.
    pubSub: { publish: noTopics, subscribe: noTopics },
    // Its check runs a whole introspection query at every start. Apollo validates the schema anyway.
    skipCheck: true,
  });
  // Each wraps the ones before it, so a caller's role is checked before the input, and both refusals are logged.
  enforceTenancy(built);
  enforceInputLimits(built);
  enforcePermissions(built);
  enforceQuota(built);
  return built;
}

export function printApiSchema(schema: GraphQLSchema): string {
  const notice = "# Generated from src/api by `npm run schema`. docs/reference/api.md explains errors and limits.";
  return `${notice}\n\n${printSchema(lexicographicSortSchema(schema))}\n`;
}

function noTopics(): never {
  throw new Error("Subscriptions follow the log, not topics.");
}
