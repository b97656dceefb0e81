import { z } from "zod";
import { isJsonObject, type JsonObject } from "../../domain/core/json.ts";
import { durationUpTo } from "../../domain/core/time.ts";
import { isTenantName, TENANT_NAME_RULE } from "../../domain/log/tenant.ts";
import { MAX_TIMER_MS } from "../../runtime/core/clock.ts";
import { nearest } from "./suggestions.ts";

/** Makes a schema that refuses unknown keys, and suggests the nearest known one. */
export function section<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? issue.keys.map((key) => `unknown key "${key}". ${nearest(key, Object.keys(shape))}`).join(" Also ")
        : undefined,
  });
}

/** Makes a schema of entries by name. Model providers allow only these characters in a tool's name. */
export function named<Entry extends z.ZodType>(entry: Entry) {
  const error = "a name has 1 to 64 letters, digits, _ or -";
  return z.record(z.string().regex(/^[\w-]{1,64}$/), entry, {
    error: (issue) => (issue.code === "invalid_key" ? error : undefined),
  });
}

/** A duration that is short enough for one Node.js timer. */
export const timeout = durationUpTo(MAX_TIMER_MS, "24 days");

export const count = z.int().min(1);

export const secret = z
  .string()
  .trim()
  .regex(/^[\x20-\x7e]*$/, "a secret may hold only printable ASCII");

export const headerName = z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/);

export const headers = z.record(headerName, secret).default({});

export const anySchema = z.custom<z.ZodType | JsonObject>(isJsonObject, "expected a zod schema or a JSON Schema");

/** Makes a section that may also be `true`, for its defaults, or `false`, to turn it off. */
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

/** Takes a function or data. This avoids a union, whose error would not say what is wrong with the data. */
export function functionOr<Signature, Data extends z.ZodType>(data: Data) {
  return z.unknown().transform((value, context): Signature | z.output<Data> => {
    if (typeof value === "function") return value as Signature;
    const parsed = data.safeParse(value);
    for (const { path, message } of parsed.error?.issues ?? []) context.addIssue({ code: "custom", path, message });
    return parsed.success ? parsed.data : z.NEVER;
  });
}

export const httpUrl = z
  .string()
  .refine(originOf, "expected an http or https address, with no credentials and no {argument} before its path");

/** Returns undefined if the origin has a placeholder or credentials, so that no argument can choose the host. */
function originOf(url: string): string | undefined {
  const parsed = /^https?:\/\/[^{}/?#]+([/?]|$)/i.test(url) ? URL.parse(url) : null;
  return parsed && !parsed.username && !parsed.password ? parsed.origin : undefined;
}

export const tenantName = z.string().refine(isTenantName, TENANT_NAME_RULE);
