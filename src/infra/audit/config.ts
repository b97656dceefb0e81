import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { z } from "zod";
import { period } from "../../domain/archive/period.ts";
import { cronSchema } from "../../domain/core/cron.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { duration } from "../../domain/core/time.ts";
import { timeZoneSchema } from "../../domain/core/zone.ts";
import { earliestOf, partialLiteralMatcher } from "../../domain/redaction/partial-match.ts";
import { PATTERN_NAMES, partialMatcherFor, patternScrub } from "../../domain/redaction/redaction.ts";
import { formsOf, scrubber } from "../../domain/redaction/secrets.ts";
import type { AuditSettings } from "../../runtime/audit/ports.ts";
import type { ConfigFeature } from "../config/feature.ts";
import { count, headers, httpUrl, named, section } from "../core/config-fields.ts";
import { fileAnchor, webhookAnchor } from "./anchors.ts";
import { certificatesIn, httpAuthority, tokenCheck } from "./authority.ts";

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

const auditSchema = section({
  seals: section({
    every: duration.prefault("10s"),
    file: z.string().min(1).optional(),
    webhook: section({ url: httpUrl, headers }).optional(),
    timestamp: section({
      url: httpUrl,
      headers,
      ca: z.string().min(1).optional(),
      every: duration.optional(),
    }).optional(),
  }).prefault({}),
  verify: section({ cron: cronSchema, timeZone: timeZoneSchema.default("UTC"), parts: count.default(30) }).optional(),
  retention: duration.optional(),
  keep: period.optional(),
  disposeAfter: period.optional(),
  redact: section({
    patterns: z.array(z.enum(PATTERN_NAMES)).default([]),
    custom: named(patternSchema).default({}),
    secrets: z.array(z.string().min(8)).default([]),
  }).prefault({}),
});

const sections = { audit: auditSchema.prefault({}) };
type OwnSections = typeof sections;

declare module "../config/schema.ts" {
  interface Sections extends OwnSections {}
}

export const auditConfig: ConfigFeature = {
  sections,
  withSecrets: ({ audit }) => [audit.seals],
  secrets: ({ audit }) => audit.redact.secrets,
  deploy({ settings, folder, secrets, each }) {
    const { seals, verify, retention, redact } = settings.audit;
    const { timestamp } = seals;
    const trusted = each("audit.seals.timestamp", timestamp?.ca ? { ca: timestamp.ca } : {}, (file: string) =>
      certificatesIn(readFileSync(resolve(folder, file), "utf8"), file),
    ).get("ca");
    const audit: AuditSettings = {
      sealEveryMs: seals.every,
      retentionMs: retention,
      anchors: [
        ...(seals.file ? [fileAnchor(resolve(folder, seals.file))] : []),
        ...(seals.webhook ? [webhookAnchor(seals.webhook.url, seals.webhook.headers)] : []),
      ],
      authority: timestamp && { everyMs: timestamp.every ?? 0, stamp: httpAuthority(timestamp.url, timestamp.headers) },
      checkToken: tokenCheck(trusted ?? []),
      verify,
      redaction: {
        secrets: secrets.length > 0 ? scrubber(secrets) : undefined,
        patterns: patternScrub(redact.patterns, redact.custom),
        pending: earliestOf([
          partialLiteralMatcher(formsOf(secrets)),
          partialMatcherFor(redact.patterns, redact.custom),
        ]),
      },
    };
    return { audit };
  },
};
