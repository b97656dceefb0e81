import { resolve } from "node:path";
import { z } from "zod";
import { period } from "../../domain/archive/period.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { duration } from "../../domain/core/time.ts";
import { earliestOf, partialLiteralMatcher } from "../../domain/redaction/partial-match.ts";
import { PATTERN_NAMES, partialMatcherFor, patternScrub } from "../../domain/redaction/redaction.ts";
import type { AuditSettings } from "../../runtime/audit/ports.ts";
import type { ConfigFeature } from "../config/feature.ts";
import { headers, httpUrl, named, section } from "../core/config-fields.ts";
import { formsOf, scrubber } from "../core/secrets.ts";
import { fileAnchor, webhookAnchor } from "./anchors.ts";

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
  }).prefault({}),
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
  deploy({ settings, folder, secrets }) {
    const { seals, retention, redact } = settings.audit;
    const audit: AuditSettings = {
      sealEveryMs: seals.every,
      retentionMs: retention,
      anchors: [
        ...(seals.file ? [fileAnchor(resolve(folder, seals.file))] : []),
        ...(seals.webhook ? [webhookAnchor(seals.webhook.url, seals.webhook.headers)] : []),
      ],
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
