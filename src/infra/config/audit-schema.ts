import { resolve } from "node:path";
import { unescape as percentDecoded } from "node:querystring";
import { z } from "zod";
import { messageOf } from "../../domain/core/errors.ts";
import { isJsonObject } from "../../domain/core/json.ts";
import { duration } from "../../domain/core/time.ts";
import { earliestOf, partialLiteralMatcher } from "../../domain/redaction/partial-match.ts";
import { PATTERN_NAMES, partialMatcherFor, patternScrub } from "../../domain/redaction/redaction.ts";
import type { AuditSettings } from "../../runtime/audit/ports.ts";
import { fileWitness, webhookWitness } from "../audit/anchors.ts";
import { headers, httpUrl, named, section } from "../core/config-fields.ts";
import type { Environment } from "../core/environment.ts";
import { formsOf, scrubber, secretsAmong } from "../core/secrets.ts";
import { customHeaders } from "../providers/address.ts";
import type { Settings } from "./schema.ts";

const patternSchema = z
  .custom<string | RegExp>(
    (value) => typeof value === "string" || value instanceof RegExp,
    "expected a regular expression",
  )
  .transform((given, context) => {
    try {
      return new RegExp(given, typeof given === "string" ? "gu" : `${given.flags.replace(/[gy]/g, "")}g`);
    } catch (error) {
      context.addIssue({ code: "custom", message: messageOf(error) });
      return z.NEVER;
    }
  });

export const auditSchema = section({
  seals: section({
    every: duration.prefault("10s"),
    file: z.string().min(1).optional(),
    webhook: section({ url: httpUrl, headers }).optional(),
  }).prefault({}),
  retention: duration.optional(),
  redact: section({
    patterns: z.array(z.enum(PATTERN_NAMES)).default([]),
    custom: named(patternSchema).default({}),
    secrets: z.array(z.string().min(8)).default([]),
  }).prefault({}),
});

/** `generated` are the secrets in the data folder. */
export function deployAudit(
  settings: Settings,
  environment: Environment,
  folder: string,
  generated: readonly string[],
): AuditSettings {
  const { seals, retention, redact } = settings.audit;
  const secrets = [...redact.secrets, ...generated, ...secretsIn(settings, environment)];
  return {
    sealEveryMs: seals.every,
    retentionMs: retention,
    witnesses: [
      ...(seals.file ? [fileWitness(resolve(folder, seals.file))] : []),
      ...(seals.webhook ? [webhookWitness(seals.webhook.url, seals.webhook.headers)] : []),
    ],
    redaction: {
      secrets: secrets.length > 0 ? scrubber(secrets) : undefined,
      patterns: patternScrub(redact.patterns, redact.custom),
      pending: earliestOf([partialLiteralMatcher(formsOf(secrets)), partialMatcherFor(redact.patterns, redact.custom)]),
    },
  };
}

/** A password such as "postgres" is also a word, and hiding it would spoil every text that has it. */
const isNoWord = (value: string) => value.length >= 12 || (value.length >= 8 && /\d/.test(value));

const SECRET_VARIABLES = [
  ...["OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_WEBHOOK_SECRET"],
  ...["PERDURE_MASTER_KEY", "PERDURE_NEW_MASTER_KEY", "PERDURE_TOKEN", "PGPASSWORD"],
];

function secretsOfProcess(environment: Environment): (string | undefined)[] {
  const passwords = [environment.DATABASE_URL, environment.EVENTSTORE_URL].flatMap((url = "") => {
    // Not by `URL`, which refuses an address that lists several hosts.
    const written = /^[^/]*\/\/[^:/]*:([^/]*)@/.exec(url)?.[1] ?? /[?&]password=([^&]*)/.exec(url)?.[1] ?? "";
    return [written, percentDecoded(written)];
  });
  const otlpHeaders = [environment.OTEL_EXPORTER_OTLP_HEADERS, environment.OTEL_EXPORTER_OTLP_TRACES_HEADERS].flatMap(
    (list = "") => [...new URLSearchParams(list.replaceAll("+", "%2B").replaceAll(",", "&"))],
  );
  return [
    ...SECRET_VARIABLES.map((name) => environment[name]?.trim()),
    ...passwords,
    ...secretsAmong([...Object.entries(customHeaders(environment)), ...otlpHeaders]),
  ];
}

function secretsIn(settings: Settings, environment: Environment): string[] {
  const found = secretsOfProcess(environment);
  found.push(...Object.values(settings.notifications).map(({ url, format }) => (format === "slack" ? url : undefined)));
  const { models, tools, mcpServers, notifications, auth, audit, features } = settings;
  const visit = (value: unknown, key: string): void => {
    if (typeof value === "string" && ["apiKey", "token", "secret"].includes(key)) found.push(value);
    else if (Array.isArray(value)) for (const each of value) visit(each, key);
    else if (!isJsonObject(value) || ["input", "params", "context"].includes(key)) return;
    else if (key === "headers" || key === "env")
      found.push(...secretsAmong(Object.entries(value as Record<string, string>)));
    else for (const [name, inner] of Object.entries(value)) visit(inner, name);
  };
  visit(
    [
      ...[models, tools, mcpServers, notifications].flatMap(Object.values),
      auth,
      audit.seals,
      ...features.flatMap((feature) => feature.withSecrets?.(settings) ?? []),
    ],
    "",
  );
  return found.flatMap((value) => (value && isNoWord(value.replace(/^\w+ +/, "")) ? [value] : []));
}
