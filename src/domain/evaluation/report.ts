import { z } from "zod";
import { counted, truncate } from "../core/text.ts";
import { eventType } from "../log/event-type.ts";
import { STREAM_PREFIX } from "../log/streams.ts";
import { claimsIn, type Run, toolSequence } from "./checks.ts";

export interface Graded {
  run: Run;
  failed: Record<string, string>;
}

export interface GradedCase {
  name: string;
  baseline: Graded[];
  candidate: Graded[];
}

const share = z.number().nullable();
const sideSchema = z.object({
  runs: z.int(),
  success: share,
  /** The share of cases whose runs all passed: pass^k. */
  allPassed: share,
  /** Means over the cases: the standard deviation of steps, and the number of different tool sequences. */
  stepSpread: share,
  sequences: share,
  tokens: share,
  costUsd: share,
  seconds: share,
  traceability: share,
});
/** What each failed check said of a run. It may quote the run. */
const messagesSchema = z.record(z.string().max(40), z.string());
const outcomesSchema = z.array(
  z.object({ task: z.string().max(64), failed: z.array(z.string().max(40)), messages: messagesSchema.optional() }),
);

/** Apart from its messages, a report holds none of a task's content. */
export const reportSchema = z.object({
  /** Where the cases came from, and what the candidate has in the place of the agent's own. */
  suite: z.string().optional(),
  change: z
    .object({
      instructions: z.string().nullish(),
      model: z.string().nullish(),
      toolNames: z.array(z.string()).nullish(),
    })
    .optional(),
  baseline: sideSchema,
  candidate: sideSchema,
  cases: z.array(
    z.object({
      name: z.string().max(200),
      regressed: z.boolean(),
      baseline: outcomesSchema,
      candidate: outcomesSchema,
    }),
  ),
  recurring: z.array(
    z.object({ tools: z.array(z.string()), runs: z.int(), passed: z.int(), after: z.record(z.string(), z.int()) }),
  ),
});
export type EvalReport = z.infer<typeof reportSchema>;

export const evaluationEvents = {
  EvaluationRecorded: eventType(
    z.object({ cases: z.int(), regressions: z.int() }),
    z.object({ name: z.string(), report: reportSchema, nameStreams: z.array(z.string()).optional() }),
    {
      says: ({ cases, regressions }, who) =>
        `${who} ran an evaluation, in which ${regressions} of ${counted(cases, "case")} regressed.`,
    },
  ),
  /** The parts of a report that one owner's key covers: its cases' names by index, and its runs' messages by task. */
  EvaluationCasesNamed: eventType(
    z.object({}),
    z.object({
      names: z.array(z.tuple([z.int(), z.string()])),
      messages: z.array(z.tuple([z.string(), messagesSchema])).optional(),
    }),
    {
      says: () => "The texts of an evaluation's cases were stored.",
    },
  ),
};

const passed = ({ failed }: Graded) => Object.keys(failed).length === 0;
const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
const mean = (values: number[]) => (values.length > 0 ? sum(values) / values.length : null);
const passRate = (runs: Graded[]) => mean(runs.map((each) => Number(passed(each))));

function sideOf(all: Graded[][]): z.infer<typeof sideSchema> {
  const cases = all.filter((runs) => runs.length > 0);
  const runs = cases.flat().map(({ run }) => run);
  const claims = runs.map(claimsIn);
  const deviation = (values: number[]) =>
    Math.sqrt(mean(values.map((value) => (value - (mean(values) ?? 0)) ** 2)) ?? 0);
  const claimed = sum(claims.map(({ count }) => count));
  return {
    runs: runs.length,
    success: passRate(cases.flat()),
    allPassed: mean(cases.map((each) => Number(each.every(passed)))),
    stepSpread: mean(cases.map((each) => deviation(each.map(({ run }) => run.steps.length)))),
    sequences: mean(cases.map((each) => new Set(each.map(({ run }) => toolSequence(run).join())).size)),
    tokens: mean(runs.map(({ tokens }) => tokens)),
    costUsd: mean(runs.flatMap(({ costUsd }) => costUsd ?? [])),
    seconds: mean(runs.map(({ seconds }) => seconds)),
    traceability: claimed > 0 ? 1 - sum(claims.map(({ unfounded }) => unfounded.length)) / claimed : null,
  };
}

const SEQUENCE_MAX = 5;
const RECURRING_MAX = 10;

/** Finds the sequences of calls that at least two runs made. One that only occurs inside a longer one is left out. */
function recurringIn(graded: Graded[]): EvalReport["recurring"] {
  const found = new Map<string, EvalReport["recurring"][number]>();
  for (const each of graded) {
    const calls = each.run.steps.flatMap(({ cause, calls: own }) => own.map(({ tool }) => ({ tool, cause })));
    const seen = new Set<string>();
    for (const [from, { cause }] of calls.entries()) {
      for (let to = from + 1; to <= Math.min(calls.length, from + SEQUENCE_MAX); to++) {
        const tools = calls.slice(from, to).map(({ tool }) => tool);
        const key = ` ${tools.join(" ")} `;
        if (seen.has(key)) continue;
        const { runs = 0, passed: passes = 0, after = {} } = found.get(key) ?? {};
        seen.add(key);
        found.set(key, {
          tools,
          runs: runs + 1,
          passed: passes + Number(passed(each)),
          after: { ...after, [cause]: (after[cause] ?? 0) + 1 },
        });
      }
    }
  }
  const repeated = [...found].filter(([, { runs }]) => runs > 1);
  return repeated
    .filter(
      ([key, { runs }]) =>
        !repeated.some(([longer, other]) => longer !== key && longer.includes(key) && other.runs === runs),
    )
    .map(([, sequence]) => sequence)
    .sort((a, b) => b.runs - a.runs || b.tools.length - a.tools.length)
    .slice(0, RECURRING_MAX);
}

const MESSAGE_MAX_BYTES = 400;

/** A case has regressed when the candidate passes it less often. With no baseline, it should always pass. */
export function reportOn(cases: GradedCase[]): EvalReport {
  const outcomes = (runs: Graded[]) =>
    runs.map(({ run, failed }) => {
      const messages = Object.entries(failed).map(([check, message]) => [check, truncate(message, MESSAGE_MAX_BYTES)]);
      return {
        task: run.id,
        failed: Object.keys(failed),
        ...(messages.length > 0 && { messages: Object.fromEntries(messages) }),
      };
    });
  return {
    baseline: sideOf(cases.map(({ baseline }) => baseline)),
    candidate: sideOf(cases.map(({ candidate }) => candidate)),
    cases: cases.map(({ name, baseline, candidate }) => ({
      name,
      regressed: (passRate(candidate) ?? 1) < (passRate(baseline) ?? 1),
      baseline: outcomes(baseline),
      candidate: outcomes(candidate),
    })),
    recurring: recurringIn(cases.flatMap(({ candidate }) => candidate)),
  };
}

export const evaluationStream = (id: string): string => `${STREAM_PREFIX}evaluation-${id}`;
