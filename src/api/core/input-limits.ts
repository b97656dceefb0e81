import {
  defaultFieldResolver,
  type GraphQLArgument,
  type GraphQLField,
  type GraphQLInputField,
  type GraphQLInputType,
  type GraphQLSchema,
  getNamedType,
  getNullableType,
  isInputObjectType,
  isIntrospectionType,
  isListType,
  isObjectType,
} from "graphql";
import { sizeOf } from "../../domain/core/json-size.ts";
import { LimitError, type Limits } from "../../runtime/core/limits.ts";
import type { Context } from "./context.ts";

type SizeLimit = "nameBytes" | "noteBytes" | "requestBytes";

/**
 * The inputs that may be longer than `nameBytes`, keyed by name or by `InputType.name`. Other text gets `nameBytes` and
 * other JSON gets `noteBytes`, so a new input is limited by default.
 */
const LIMIT_BY_INPUT: Record<string, SizeLimit> = {
  arguments: "requestBytes",
  context: "requestBytes",
  goal: "requestBytes",
  instructions: "requestBytes",
  message: "requestBytes",
  payload: "requestBytes",
  report: "requestBytes",
  result: "requestBytes",
  text: "requestBytes",
  transcripts: "requestBytes",
  comment: "noteBytes",
  path: "noteBytes",
  query: "noteBytes",
  reason: "noteBytes",
  value: "noteBytes",
  "EventFilter.text": "noteBytes",
  "ToolCallFilter.text": "noteBytes",
  // A trigger copies these into each of its runs.
  "CreateTriggerInput.context": "noteBytes",
  "CreateTriggerInput.goal": "noteBytes",
};

type Input = GraphQLArgument | GraphQLInputField;

/** Checks the arguments of every field before its resolver sees them. */
export function enforceInputLimits(schema: GraphQLSchema): void {
  for (const type of Object.values(schema.getTypeMap())) {
    if (!isObjectType(type) || isIntrospectionType(type)) continue;
    for (const field of Object.values(type.getFields())) if (field.args.length > 0) guard(field);
  }
}

function guard(field: GraphQLField<unknown, Context>): void {
  const phase = field.subscribe ? "subscribe" : "resolve";
  const inner = field[phase] ?? defaultFieldResolver;
  field[phase] = (source, args, context, info) => {
    const { limits } = context.services;
    // A query can use one large variable many times, so the size of the request does not bound this.
    const { bytes, values } = sizeOf(args, { bytes: limits.requestBytes, values: limits.jsonValues });
    if (bytes > limits.requestBytes) throw new LimitError("The arguments are too large", "requestBytes", limits);
    if (values > limits.jsonValues) throw new LimitError("The arguments hold too many values", "jsonValues", limits);
    checkInputs(field.args, args, limits);
    return inner(source, args, context, info);
  };
}

/** `owner` is the input type that has these fields, and `prefix` the path to them. */
export function checkInputs(inputs: readonly Input[], given: object, limits: Limits, owner = "", prefix = ""): void {
  for (const { name, type } of inputs) {
    const usual = getNamedType(type).name === "JSON" ? "noteBytes" : "nameBytes";
    checkValue(
      Reflect.get(given, name),
      type,
      prefix + name,
      LIMIT_BY_INPUT[`${owner}.${name}`] ?? LIMIT_BY_INPUT[name] ?? usual,
      limits,
    );
  }
}

function checkValue(value: unknown, declared: GraphQLInputType, path: string, limit: SizeLimit, limits: Limits): void {
  if (value === undefined || value === null) return;
  const type = getNullableType(declared);
  if (isInputObjectType(type)) {
    checkInputs(Object.values(type.getFields()), value, limits, type.name, `${path}.`);
  } else if (isListType(type) && Array.isArray(value)) {
    const most = getNamedType(type).name === "MemoryInput" ? "memoriesPerRequest" : "listItems";
    if (value.length > limits[most]) throw new LimitError(`"${path}" has too many items`, most, limits);
    for (const [index, item] of value.entries()) checkValue(item, type.ofType, `${path}[${index}]`, limit, limits);
  } else if (limit !== "requestBytes") {
    const bytes = Buffer.byteLength(typeof value === "string" ? value : JSON.stringify(value));
    if (bytes > limits[limit]) throw new LimitError(`"${path}" has ${bytes} bytes`, limit, limits);
  }
}
