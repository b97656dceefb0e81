import { z } from "zod";
import type { Span } from "../../../domain/audit/period/package.ts";
import { badInput } from "../../../domain/core/errors.ts";
import { parseTime } from "../../../domain/core/zone.ts";
import { spanUpTo } from "../../../runtime/audit/period-evidence.ts";
import type { Damage } from "../../../runtime/log/damage.ts";
import type { Context } from "../../core/context.ts";

declare module "../../core/services.ts" {
  interface WholeLog {
    /** The text of a period package. `damaged` grows by the streams that could not be read. */
    evidenceForPeriod(span: Span, damaged: Damage[]): AsyncGenerator<string>;
  }
}

const HINT = 'expected a time such as "2031-01-31T09:00:00Z"';

const time = z.string({ error: HINT }).transform((text, context) => {
  const instant = parseTime(text, "UTC");
  if (instant === undefined) context.addIssue({ code: "custom", message: HINT });
  return instant ?? z.NEVER;
});

export const periodRequest = z.strictObject({
  what: z.literal("period"),
  tenant: z.string().nullish(),
  since: time,
  until: time.nullish(),
});
type PeriodRequest = z.output<typeof periodRequest>;

/** The seals name the tasks of every tenant, so a package cannot be kept to one. */
export function requireWholeLog({ tenant }: PeriodRequest, { wholeLog, services }: Context): void {
  if (typeof tenant === "string" || services.log.scope !== wholeLog.services.log.scope)
    throw badInput("A period concerns all tenants, so its export cannot name one.");
}

export function periodExport({ since, until }: PeriodRequest, { wholeLog, services }: Context) {
  const period = spanUpTo(services.clock.now(), since, until ?? undefined);
  const damaged: Damage[] = [];
  const about = { subjectRef: null, period };
  return { extension: "jsonl" as const, about, damaged, chunks: wholeLog.evidenceForPeriod(period, damaged) };
}
