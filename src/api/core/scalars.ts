import { GraphQLScalarType } from "graphql";
import { GraphQLDateTimeISO, GraphQLJSON } from "graphql-scalars";
import { Field, registerEnumType } from "type-graphql";

export const JsonScalar = new GraphQLScalarType({
  ...GraphQLJSON.toConfig(),
  description: "Any JSON value.",
  specifiedByURL: undefined,
});

export const DateTimeScalar = new GraphQLScalarType({
  ...GraphQLDateTimeISO.toConfig(),
  name: "DateTime",
  description: "An instant in RFC 3339 form, such as 2026-01-31T09:00:00.000Z.",
});

/** An enum whose values are their own names, from a description for each. */
export function enumType<Value extends string>(
  name: string,
  description: string,
  values: Record<Value, string>,
): object {
  const entries = Object.entries<string>(values);
  const members = Object.fromEntries(entries.map(([value]) => [value, value]));
  const valuesConfig = Object.fromEntries(entries.map(([value, text]) => [value, { description: text }]));
  registerEnumType(members, { name, description, valuesConfig });
  return members;
}

/** A field that may be left out. */
export function Optional(type: () => object, description: string): PropertyDecorator {
  return Field(type, { nullable: true, description });
}
