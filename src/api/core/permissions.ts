import { defaultFieldResolver, type GraphQLField, type GraphQLSchema, isObjectType } from "graphql";
import { Extensions } from "type-graphql";
import { hasPermission, type Permission, rolesWith } from "../../domain/core/access.ts";
import { PerdureError } from "../../domain/core/errors.ts";
import type { Context } from "./context.ts";
import { tenantNamedIn } from "./tenancy.ts";

/**
 * Every field of these types must say who may use it. Other types are reached only through them, and those that an end
 * user reaches guard the fields that are not for them.
 */
const GUARDED_TYPES = ["Query", "Mutation", "Subscription", "Task"];

export function Needs(permission: Permission) {
  return Extensions({ permission });
}

/** Like `Needs`, but it also admits an end user, whose services hold nothing but their own data. */
export function NeedsUnlessOwn(permission: Permission) {
  return Extensions({ permission, admitsUsers: true });
}

export function requirePermission({ principal }: Context, permission: Permission, what: string): void {
  if (hasPermission(principal.roles, permission)) return;
  const needed = rolesWith(permission).join(", ");
  throw new PerdureError(
    "FORBIDDEN",
    `${what} needs one of the roles ${needed}. This token has ${principal.roles.join(", ")}.`,
  );
}

/** Puts the checks in front of the resolvers, and refuses a schema in which a field was left open. */
export function enforcePermissions(schema: GraphQLSchema): void {
  for (const type of Object.values(schema.getTypeMap())) {
    for (const field of isObjectType(type) ? Object.values(type.getFields()) : [])
      if (GUARDED_TYPES.includes(type.name) || field.extensions.permission) guard(`${type.name}.${field.name}`, field);
  }
}

function guard(name: string, field: GraphQLField<unknown, Context>): void {
  const permission = field.extensions.permission as Permission | undefined;
  if (!permission) throw new Error(`${name} does not say who may use it.`);
  for (const phase of field.subscribe ? (["subscribe", "resolve"] as const) : (["resolve"] as const)) {
    const inner = field[phase] ?? defaultFieldResolver;
    const guarded: typeof inner = (source, args, context, info) => {
      if (!field.extensions.admitsUsers || context.principal.subject === undefined)
        requirePermission(context, permission, name);
      return inner(source, args, context, info);
    };
    const isEntryPoint = /^(Query|Mutation|Subscription)\./.test(name) && (phase === "subscribe" || !field.subscribe);
    field[phase] = isEntryPoint
      ? (source, args, context, info) =>
          logRefusals(context, name, { id: args.taskId ?? args.id, tenant: tenantNamedIn(args) }, () =>
            guarded(source, args, context, info),
          )
      : guarded;
  }
}

/** Matches the ids that Perdure makes. Any other id is a caller's own text, which the audit trail must not store. */
const OUR_ID = /^(fork-)?[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}(\.[\d.]{1,20})?$/;

/** Logs a command that is refused for any reason, and a read that is forbidden. */
export async function logRefusals<T>(
  { services, principal }: Context,
  field: string,
  { id, tenant }: { id?: unknown; tenant?: unknown },
  work: () => T,
): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const code = error instanceof PerdureError ? error.code : "UNAVAILABLE";
    if (code === "FORBIDDEN" || (field.startsWith("Mutation.") && code !== "UNAVAILABLE")) {
      const target = OUR_ID.test(String(id)) ? String(id) : null;
      await services.onRefusal?.(principal, {
        field,
        code,
        target,
        tenant: typeof tenant === "string" ? tenant : undefined,
      });
    }
    throw error;
  }
}
