import { z } from "zod";
import { isJsonObject, type JsonObject } from "../../domain/json.ts";
import { parseDuration } from "../../domain/time.ts";
import { MAX_TIMER_MS } from "../../runtime/async/bell.ts";
import { nearest } from "./suggestions.ts";

/** An object that refuses unknown keys, and names the nearest known one. */
export function section<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? issue.keys.map((key) => `unknown key "${key}". ${nearest(key, Object.keys(shape))}`).join(" Also ")
        : undefined,
  });
}

/** Entries by name. Tool names go on the wire, where only these characters are allowed. */
export function named<Entry extends z.ZodType>(entry: Entry) {
  const error = "a name has 1 to 64 letters, digits, _ or -";
  return z.record(z.string().regex(/^[\w-]{1,64}$/), entry, {
    error: (issue) => (issue.code === "invalid_key" ? error : undefined),
  });
}

const CENTURY_MS = 100 * 365 * 86_400_000;
const DURATION_HINT = 'expected a duration such as "30s", "1h 30m" or "2 days"';

function durationUpTo(maxMs: number, maxText: string) {
  return z.string({ error: DURATION_HINT }).transform((text, context) => {
    const ms = parseDuration(text);
    if (ms !== undefined && ms > 0 && ms <= maxMs) return ms;
    const message = ms ? `"${text}" is longer than ${maxText}` : `${DURATION_HINT}, not "${text}"`;
    context.addIssue({ code: "custom", message });
    return z.NEVER;
  });
}

export const duration = durationUpTo(CENTURY_MS, "100 years");
/** A duration that one timer has to hold. */
export const timeout = durationUpTo(MAX_TIMER_MS, "24 days");

export const count = z.int().min(1);

export const secret = z
  .string()
  .trim()
  .regex(/^[\x20-\x7e]*$/, "a secret may hold only printable ASCII");

export const headers = z.record(z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/), secret).default({});

export const anySchema = z.custom<z.ZodType | JsonObject>(isJsonObject, "expected a zod schema or a JSON Schema");

/** `true` stands for the defaults, and `false` for none. */
export function switchable<Inner extends z.ZodType>(inner: Inner) {
  const read = (value: boolean | z.input<Inner> | undefined) =>
    value === true ? {} : value === false ? undefined : value;
  return z.preprocess(read, inner.optional()).optional();
}

export function code<Signature>() {
  return z.custom<Signature>(
    (value) => typeof value === "function",
    "expected a function, which needs a TypeScript or JavaScript config",
  );
}

/** One line for each problem, led by its path. */
export function describeIssues(error: z.ZodError): string[] {
  return error.issues.map(({ path, message }) => (path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message));
}
