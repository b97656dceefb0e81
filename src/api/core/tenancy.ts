import {
  defaultFieldResolver,
  type GraphQLField,
  type GraphQLResolveInfo,
  type GraphQLSchema,
  isIntrospectionType,
  isObjectType,
} from "graphql";
import { Arg } from "type-graphql";
import type { Context } from "./context.ts";
import { Nullable } from "./decorators.ts";

const TENANT =
  "The tenant. Default: the token's own. A token that has none reaches every tenant by id and in lists, and otherwise the data with no tenant.";

/** Declares the argument `tenant`. The resolver need not read it, since its context is bound to that tenant. */
export const TenantArg = () => Arg("tenant", () => String, { nullable: true, description: TENANT });

/** Declares the field `tenant` of an `input` or a `filter`, in the same way. */
export const TenantField = () => Nullable(() => String, TENANT);

type Named = { tenant?: string | null };

export const tenantNamedIn = (args: Named & { input?: Named | null; filter?: Named | null }) =>
  (args.input ?? args.filter ?? args).tenant;

/** For each request, the contexts of the root fields that name a tenant, by their keys in the response. */
const narrowed = new WeakMap<Context, Map<string | number, Context>>();

/** Gives a root field that names a tenant, and all the fields below it, a context that is bound to that tenant. */
export function enforceTenancy(schema: GraphQLSchema): void {
  const roots = [schema.getQueryType(), schema.getMutationType(), schema.getSubscriptionType()];
  for (const type of Object.values(schema.getTypeMap())) {
    if (!isObjectType(type) || isIntrospectionType(type)) continue;
    for (const field of Object.values(type.getFields())) {
      inherit(field);
      if (roots.includes(type)) narrow(field);
    }
  }
}

function narrow(field: GraphQLField<unknown, Context>): void {
  const phase = field.subscribe ? "subscribe" : "resolve";
  const inner = field[phase] ?? defaultFieldResolver;
  field[phase] = async (source, args, context, info) => {
    const own = await context.inTenant(tenantNamedIn(args));
    if (own !== context) narrowed.set(context, (narrowed.get(context) ?? new Map()).set(info.path.key, own));
    return inner(source, args, own, info);
  };
}

function inherit(field: GraphQLField<unknown, Context>): void {
  const inner = field.resolve ?? defaultFieldResolver;
  field.resolve = (source, args, context, info) =>
    inner(source, args, narrowed.get(context)?.get(rootKey(info.path)) ?? context, info);
}

function rootKey(path: GraphQLResolveInfo["path"]): string | number {
  return path.prev ? rootKey(path.prev) : path.key;
}
