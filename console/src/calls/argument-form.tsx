import { useContext, useState } from "react";
import type { Values } from "../api/hooks.ts";
import { Field, Select, TextArea, TypedContext } from "../components/fields.tsx";
import { asText, isObject, jsonFrom } from "../components/format.ts";
import { Notice } from "../components/page.tsx";

/** A form for a call's arguments, made from its tool's schema. An argument that nobody touches keeps its exact value. */

interface Schema {
  type?: string | string[];
  description?: string;
  enum?: unknown[];
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  minimum?: number;
  maximum?: number;
}

interface Argument {
  path: string[];
  value: unknown;
  schema: Schema;
  /** What the schema has no simple field for, such as a list, is edited as JSON. */
  kind: "text" | "number" | "choice" | "json";
  /** What an empty field stands for. Undefined leaves the argument out. */
  empty: "" | null | undefined;
  isRequired: boolean;
}

type Call = { arguments: unknown; editableArguments: unknown; inputSchema: unknown };

/** The name of the field that holds all the arguments, once the person has asked for JSON. */
const WHOLE = "json";

const nameOf = ({ path }: Argument) => JSON.stringify(path);

function argumentsIn(schema: Schema, values: unknown, parent: string[] = []): Argument[] {
  const [declared, given] = [
    new Map(Object.entries(schema.properties ?? {})),
    new Map(Object.entries(isObject(values) ? values : {})),
  ];
  return [...new Set([...declared.keys(), ...given.keys()])].flatMap((key) => {
    const [path, value] = [[...parent, key], given.get(key)];
    const { own, isNullable } = withoutNull(declared.get(key) ?? {});
    if (own.properties && isObject(value)) return argumentsIn(own, value, path);
    const kind = kindOf(own, value);
    const isRequired = schema.required?.includes(key) ?? false;
    const mustStay = kind === "text" && (isRequired || !declared.has(key));
    const empty = isNullable && isRequired ? null : mustStay ? "" : undefined;
    return [{ path, value, schema: own, kind, empty, isRequired: isRequired && empty === undefined }];
  });
}

function withoutNull(schema: Schema): { own: Schema; isNullable: boolean } {
  const all = schema.anyOf ?? [schema.type].flat().map((type) => ({ type }));
  const [only, ...more] = all.filter(({ type }) => type !== "null");
  return {
    own: more.length > 0 ? { ...schema, type: "mixed" } : { ...schema, ...only },
    isNullable: all.some(({ type }) => type === "null"),
  };
}

function kindOf(schema: Schema, value: unknown): Argument["kind"] {
  const type = schema.type === "integer" ? "number" : (schema.type ?? typeof value);
  const isMissing = value === undefined || value === null;
  if (schema.enum) return isMissing || schema.enum.includes(value) ? "choice" : "json";
  if (!isMissing && typeof value !== type) return "json";
  return ({ string: "text", number: "number", boolean: "choice" } as const)[String(type)] ?? "json";
}

function ArgumentField({ argument, call }: { argument: Argument; call: Call }) {
  const { path, value, schema, kind, isRequired } = argument;
  const filled =
    value === undefined
      ? path.reduce((inner, key) => (isObject(inner) ? inner[key] : undefined), call.arguments)
      : undefined;
  const hint = [schema.description, filled !== undefined && `The schema filled in ${JSON.stringify(filled)}.`]
    .filter(Boolean)
    .join(" ");
  const shared = { label: path.join("."), name: nameOf(argument), hint, required: isRequired };
  const text = value === undefined || value === null ? "" : asText(value);
  if (kind === "text")
    return (
      <TextArea
        {...shared}
        defaultValue={text}
        rows={Math.min(8, Math.ceil(text.length / 32) + text.split("\n").length - 1) || 1}
      />
    );
  if (kind === "number")
    return (
      <Field
        {...shared}
        type="number"
        defaultValue={text}
        step={schema.type === "integer" ? 1 : "any"}
        min={schema.minimum}
        max={schema.maximum}
      />
    );
  if (kind === "json")
    return <TextArea {...shared} label={`${shared.label} (JSON)`} defaultValue={JSON.stringify(value, null, 2)} />;
  // The brackets keep the options in the schema's order, which an object would not do for numbers.
  const options = Object.fromEntries(
    (schema.enum ?? [true, false]).map((each) => [JSON.stringify([each]), asText(each)]),
  );
  return (
    <Select
      {...shared}
      options={options}
      any={isRequired && text ? undefined : "None"}
      defaultValue={text && JSON.stringify([value])}
    />
  );
}

export function ArgumentFields({ call }: { call: Call }) {
  const { typed, type } = useContext(TypedContext);
  const [problem, setProblem] = useState<string>();
  if (typed[WHOLE] !== undefined) return <TextArea label="Arguments (JSON)" name={WHOLE} rows={10} required />;
  function showWhole() {
    try {
      type({ [WHOLE]: JSON.stringify(editedArguments(call, typed), null, 2) });
    } catch (error) {
      setProblem((error as Error).message);
    }
  }
  return (
    <>
      {argumentsIn(call.inputSchema ?? {}, call.editableArguments).map((argument) => (
        <ArgumentField key={nameOf(argument)} argument={argument} call={call} />
      ))}
      <button type="button" className="link" onClick={showWhole}>
        Edit as JSON
      </button>
      {problem && <Notice tone="bad">{problem}</Notice>}
    </>
  );
}

export function editedArguments(call: Call, typed: Values): unknown {
  if (typed[WHOLE] !== undefined) return jsonFrom("The arguments", typed[WHOLE]);
  return argumentsIn(call.inputSchema ?? {}, call.editableArguments).reduce((edited, argument) => {
    const text = typed[nameOf(argument)];
    return text === undefined ? edited : withValue(edited, argument.path, parsed(argument, text));
  }, call.editableArguments);
}

function parsed({ path, kind, empty }: Argument, text: string): unknown {
  if (text === "") return empty;
  if (kind === "text") return text;
  if (kind === "number") return Number(text);
  return kind === "choice" ? JSON.parse(text)[0] : jsonFrom(path.join("."), text);
}

function withValue(values: unknown, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value;
  const given = isObject(values) ? values : {};
  return { ...given, [key]: withValue(given[key], rest, value) };
}
