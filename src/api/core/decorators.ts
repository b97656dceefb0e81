import "reflect-metadata";
import { Arg, Field, registerEnumType } from "type-graphql";

/** Declares a GraphQL enum, given a description for each value. */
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

/** Declares a field of an object or input type that always has a value. */
export function NonNull(type: () => object, description: string): PropertyDecorator {
  return Field(type, { description });
}

/** Declares a field of an object or input type that may be null or left out. */
export function Nullable(type: () => object, description: string): PropertyDecorator {
  return Field(type, { nullable: true, description });
}

export function NullableArg(name: string, type: () => object) {
  return Arg(name, type, { nullable: true });
}
