/** Reads names, inputs and results from the type of a config. It goes by shape, so the client needs neither zod nor the server. */
import type { Json } from "./types.ts";

type Section<Config, Name extends string> = Name extends keyof Config
  ? NonNullable<Config[Name]>
  : Record<never, never>;
type Agents<Config> = Section<Config, "agents">;
type Workflows<Config> = Section<Config, "workflows">;
type Setting<Entry, Name extends string> = Name extends keyof Entry ? NonNullable<Entry[Name]> : unknown;

/** One side of a zod schema. A JSON Schema gives `never`. */
type Side<Schema, Name extends "input" | "output"> = Schema extends { _zod: Record<Name, infer Value> } ? Value : never;

/** A value as it arrives after a trip through JSON. */
type Sent<Value> = unknown extends Value
  ? Json
  : Value extends { toJSON(): infer Written }
    ? Written
    : Value extends object
      ? { [Key in keyof Value]: Sent<Value[Key]> }
      : Value extends string | number | boolean
        ? Value
        : null;

type OrElse<Value, Default> = [Value] extends [never] ? Default : Value;

export type AgentName<Config> = unknown extends Config
  ? string
  : (keyof Agents<Config> | keyof Workflows<Config>) & string;

/** An input is optional if it has no field that is required. */
type InputField<Input> = Record<never, never> extends Input ? { input?: Input } : { input: Input };

export type InputOf<Config, Name> = Name extends keyof Workflows<Config>
  ? InputField<OrElse<Side<Setting<Workflows<Config>[Name], "input">, "input">, unknown>>
  : { input?: unknown };

export type ResultOf<Config, Name> = Name extends keyof Workflows<Config>
  ? Workflows<Config>[Name] extends { run(...args: never): infer Returned }
    ? Sent<Awaited<Returned>>
    : Json
  : Name extends keyof Agents<Config>
    ? Sent<OrElse<Side<Setting<Agents<Config>[Name], "result">, "output">, unknown>>
    : Json;
