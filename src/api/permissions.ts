import { defaultFieldResolver, type GraphQLField, type GraphQLSchema, isObjectType } from "graphql";
import { Extensions } from "type-graphql";
import { holdersOf, may, type Permission } from "../domain/access.ts";
import { PerdureError } from "../domain/errors.ts";
import type { Context } from "./context.ts";

/** Every field of these types must say who may use it. Other types are reached only through them. */
const GUARDED_TYPES = ["Query", "Mutation", "Subscription", "Task"];

export function Needs(permission: Permission) {
  return Extensions({ permission });
}

export function demand({ principal }: Context, permission: Permission, what: string): void {
  if (may(principal.roles, permission)) return;
  const needed = holdersOf(permission).join(", ");
  throw new PerdureError(
    "FORBIDDEN",
    `${what} needs one of the roles ${needed}. This token has ${principal.roles.join(", ")}.`,
  );
}

/** Puts the checks in front of the resolvers, and refuses a schema in which a field was left open. */
export function enforcePermissions(schema: GraphQLSchema): void {
  for (const name of GUARDED_TYPES) {
    const type = schema.getType(name);
    if (!isObjectType(type)) throw new Error(`The schema has no type ${name}.`);
    for (const field of Object.values(type.getFields())) guard(`${name}.${field.name}`, field);
  }
}

function guard(name: string, field: GraphQLField<unknown, Context>): void {
  const permission = field.extensions.permission as Permission | undefined;
  if (!permission) throw new Error(`${name} does not say who may use it.`);
  for (const phase of field.subscribe ? (["subscribe", "resolve"] as const) : (["resolve"] as const)) {
    const inner = field[phase] ?? defaultFieldResolver;
    field[phase] = (source, args, context, info) => {
      demand(context, permission, name);
      return inner(source, args, context, info);
    };
  }
}
