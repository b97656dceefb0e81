import { z } from "zod";
import { isJsonObject, type Json, type JsonObject } from "../../domain/core/json.ts";
import { asText } from "../../domain/core/text.ts";
import { type CompensationContext, type ToolContext, ToolError } from "../../runtime/tools/contract.ts";
import type { ValuesOrRefs } from "../core/credential-refs.ts";
import { secretsAmong } from "../core/secrets.ts";
import { exchange, webhookPolicy } from "../http/exchange.ts";
import { type HostRule, originRule } from "../http/hosts.ts";

interface HttpEndpoint {
  method: string;
  url: string;
  headers: ValuesOrRefs;
}

const PLACEHOLDER = /\{([\w.-]+)\}/g;
const JSON_BODY = { "Content-Type": "application/json" };

/** No request has been acted on when `exchange` asks for a credential. */
const credentialsOf = ({ credential }: Pick<ToolContext, "credential">) => ({
  credential: (name: string) => credential(name, { safeToRepeat: true }),
});

export function placeholdersIn(url: string): string[] {
  return [...url.matchAll(PLACEHOLDER)].map(([, name = ""]) => name);
}

/** Arguments fill the address's placeholders. The others go in the query of a GET or DELETE, and otherwise in a JSON body. */
export function callEndpoint(endpoint: HttpEndpoint, maxBytes: number) {
  const { method } = endpoint;
  const { origin, searchParams: query } = new URL(endpoint.url);
  const fixed = { hosts: [originRule(origin, endpoint.headers)], secrets: secretsAmong(query), maxBytes };
  return (
    input: unknown,
    { taskId, tenant, subject, context, idempotencyKey, signal, credential }: ToolContext,
    more: Record<string, string> = {},
  ) => {
    const policy = { ...fixed, ...credentialsOf({ credential }) };
    const args = argumentsIn(input);
    const url = filledIn(endpoint.url, args);
    const used = placeholdersIn(endpoint.url);
    const rest = Object.entries(args).filter(([name]) => !used.includes(name));
    const headers = {
      Accept: "application/json, */*;q=0.5",
      "Idempotency-Key": idempotencyKey,
      "Perdure-Task": taskId,
      ...(tenant !== undefined && { "Perdure-Tenant": encodeURIComponent(tenant.toWellFormed()) }),
      ...(subject !== null && { "Perdure-Subject": encodeURIComponent(subject.toWellFormed()) }),
      ...(context !== null && { "Perdure-Context": contextHeader(context) }),
      ...more,
    };
    if (method !== "GET" && method !== "DELETE") {
      return exchange(
        { method, url, headers: { ...headers, ...JSON_BODY }, body: JSON.stringify(Object.fromEntries(rest)) },
        policy,
        signal,
      );
    }
    // An argument never adds to a parameter that the config has set.
    for (const [name, value] of rest.filter(
      ([key]) => !query.has(key) && !(key === "result" && more["Perdure-Undoes"]),
    )) {
      for (const each of [value].flat()) if (each !== null) url.searchParams.append(name, asText(each));
    }
    return exchange({ method, url, headers }, policy, signal);
  };
}

/** The endpoint is called with the same arguments, and with what the call returned as `result`. */
export function undoAtEndpoint(endpoint: HttpEndpoint, maxBytes: number) {
  const call = callEndpoint(endpoint, maxBytes);

  return (input: unknown, context: CompensationContext) => {
    const args = { ...(isJsonObject(input) && input), result: context.result };
    return call(args, context, { "Perdure-Undoes": context.originalKey });
  };
}

/** A schema may have parsed an argument into a bigint, which is sent as its digits. */
function argumentsIn(input: unknown): JsonObject {
  return JSON.parse(JSON.stringify(input, (_key, value) => (typeof value === "bigint" ? String(value) : value)));
}

/** Percent-encodes JSON, but escapes non-ASCII as JSON does: a Chinese character then takes 6 bytes instead of 9. */
function contextHeader(context: Json): string {
  return JSON.stringify(context).replace(/\W/g, (unit) =>
    unit <= "\x7f" ? encodeURIComponent(unit) : `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

function filledIn(template: string, args: JsonObject): URL {
  const pathEnd = template.search(/[?#]|$/);
  const fill = (_whole: string, name: string, at: number) => {
    const text = argumentAt(args, name);
    // A server would read these as steps in the path, encoded or not.
    if (at < pathEnd && ["", ".", ".."].includes(text))
      throw new ToolError(`The argument ${name} is part of the address's path, and cannot be empty, "." or "..".`);
    return encodeURIComponent(text.toWellFormed());
  };
  return new URL(template.replace(PLACEHOLDER, fill));
}

function argumentAt(args: JsonObject, name: string): string {
  const value = name
    .split(".")
    .reduce<Json | undefined>(
      (inner, key) => (isJsonObject(inner) && Object.hasOwn(inner, key) ? inner[key] : undefined),
      args,
    );
  if (value === undefined || value === null) throw new ToolError(`The argument ${name} is needed for the address.`);
  return asText(value);
}

const address = z.string().max(8000).describe("With http:// or https://.");

export const FETCH_INPUT = z.strictObject({ url: address });

export function fetchFrom(hosts: readonly HostRule[], maxBytes: number) {
  return (input: unknown, context: ToolContext) =>
    exchange(
      { method: "GET", url: urlIn(input), headers: {} },
      { hosts, secrets: [], maxBytes, ...credentialsOf(context) },
      context.signal,
    );
}

const message = z.looseObject({}).describe("The JSON to post.");

export const webhookInput = (hasUrl: boolean) => z.strictObject({ ...(!hasUrl && { url: address }), body: message });

/** With a fixed address, all of it is a secret, as a Slack webhook's is. */
export function postTo(
  { url, headers, hosts }: { url?: string; headers: ValuesOrRefs; hosts: readonly HostRule[] },
  maxBytes: number,
) {
  const fixed = url === undefined ? undefined : new URL(url);
  const own = fixed && webhookPolicy(fixed, headers);
  const policy = { hosts: [...(own?.hosts ?? []), ...hosts], secrets: own?.secrets ?? [], maxBytes };
  return (input: unknown, { idempotencyKey, signal, credential }: ToolContext) => {
    const request = { method: "POST", url: fixed ?? urlIn(input), body: JSON.stringify(argumentsIn(input).body) };
    return exchange(
      { ...request, headers: { ...JSON_BODY, "Idempotency-Key": idempotencyKey } },
      { ...policy, ...credentialsOf({ credential }) },
      signal,
    );
  };
}

function urlIn(input: unknown): URL {
  const url = URL.parse(String(argumentsIn(input).url));
  if (!url) throw new ToolError("The url must look like https://host/path.");
  return url;
}
