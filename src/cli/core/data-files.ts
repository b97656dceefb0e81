import { extname } from "node:path";
import { type ParseError, parse as parseJsonc } from "jsonc-parser";
import { type Document, isNode, LineCounter, parseDocument } from "yaml";
import type { z } from "zod";
import { describeIssues, messageOf } from "../../domain/core/errors.ts";
import { parseJson } from "../../domain/core/json.ts";
import { readTextFile } from "../../infra/core/text-file.ts";
import { CommandFailure } from "./failure.ts";

/** A value in a user's file, and the line that a part of it is on. */
export interface Located {
  value: unknown;
  lineOf(path: PropertyKey[]): number;
}

/** Returns one value for a JSON or YAML file, and one for each line of JSON Lines. */
export async function readDataFile(file: string): Promise<Located[]> {
  const text = await readTextFile(file);
  const whole = parseJson(text);
  const isYaml = [".yaml", ".yml"].includes(extname(file).toLowerCase());
  const lines = text
    .split("\n")
    .map((line, index) => ({ line, number: index + 1 }))
    .filter(({ line }) => line.trim() !== "");
  if (
    !isYaml &&
    whole === undefined &&
    (lines.some(({ line }) => /^[[{].*[\]}]\s*$/.test(line) && parseJson(line) !== undefined) || lines.length <= 1)
  ) {
    return lines.map(({ line, number }) => {
      const value = parseJson(line);
      if (value === undefined) throw new CommandFailure(`${file}, line ${number}: this is not JSON.`);
      return { value, lineOf: () => number };
    });
  }
  // YAML is a superset of JSON, and its parser knows lines. For JSON, which may be large, it is asked only about an error.
  const lineCounter = new LineCounter();
  const parsed = () => parseDocument(text, { lineCounter, merge: true });
  const lineOf = (path: PropertyKey[]): number => {
    const node = parsed().getIn(path, true);
    const offset = isNode(node) ? node.range?.[0] : undefined;
    return offset === undefined && path.length > 0 ? lineOf(path.slice(0, -1)) : lineCounter.linePos(offset ?? 0).line;
  };
  if (whole !== undefined) return [{ value: whole, lineOf }];
  const document = parsed();
  const [error] = document.errors;
  if (!error && isYaml) return [{ value: valueOfYaml(file, document), lineOf }];
  throw new CommandFailure(
    `${file}, line ${error?.linePos?.[0].line ?? jsonErrorLine(text)}: this is not ${isYaml ? `YAML. ${error?.message.split("\n")[0]}` : "JSON."}`,
  );
}

/** A bad YAML alias throws only when the document is converted. */
function valueOfYaml(file: string, document: Document): unknown {
  try {
    return document.toJS();
  } catch (error) {
    throw new CommandFailure(`${file}: this is not YAML. ${messageOf(error)}`);
  }
}

/** `JSON.parse` gives the place of an error only in the words of its message, and not for every error. */
function jsonErrorLine(text: string): number {
  const errors: ParseError[] = [];
  parseJsonc(text, errors, { disallowComments: true });
  return text.slice(0, errors[0]?.offset).split("\n").length;
}

export function itemsOf({ value, lineOf }: Located): Located[] {
  return Array.isArray(value)
    ? value.map((item, index) => ({ value: item, lineOf: (path) => lineOf([index, ...path]) }))
    : [{ value, lineOf }];
}

export function checked<Schema extends z.ZodType>(
  file: string,
  { value, lineOf }: Located,
  schema: Schema,
): z.output<Schema> {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new CommandFailure(
    `${file}, line ${lineOf(parsed.error.issues[0]?.path ?? [])}: ${describeIssues(parsed.error)[0]}.`,
  );
}
