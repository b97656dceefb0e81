import { isJsonObject, type Json, sameJson } from "../core/json.ts";
import { asText, escapeRegExp, singleLine } from "../core/text.ts";
import type { Expectation } from "./suite.ts";

/** The view of a task that evaluation checks are run on. */
export interface Run {
  id: string;
  tenant: string | null;
  subject: string | null;
  status: string;
  diverged: boolean;
  reply: string | null;
  result: Json;
  /** The goal, the data that came with it, and the user's messages. */
  given: string[];
  steps: {
    cause: string;
    text: string | null;
    calls: { tool: string; arguments: Json; result: Json; status: string }[];
  }[];
  tokens: number;
  costUsd: number | null;
  seconds: number;
}

export const toolSequence = ({ steps }: Run): string[] => steps.flatMap(({ calls }) => calls.map(({ tool }) => tool));

const CLAIM = /https?:\/\/[^\s)>"\]]+[^\s)>"\].,;:]|[\w#-]*\d[\w-]*(?:[.,:/]\d+)*/g;

/** Counts the numbers, ids and links in the answer, and lists those that neither a tool nor the user supplied. */
export function claimsIn({ reply, result, given, steps }: Run): { count: number; unfounded: string[] } {
  const plain = (text: string) =>
    text
      .replace(/(?<=\d),(?=\d{3})/g, "")
      .replace(/\.0+\b/g, "")
      .replace(/#/g, "")
      .toLowerCase();
  const sources = plain(
    [...given, ...steps.flatMap(({ calls }) => calls.map((call) => asText(call.result)))].join("\n"),
  );
  const answer = plain(result === null ? (reply ?? "") : asText(result));
  // A lone digit is mostly a count or a list's number, unless it is money.
  const claims = [...new Set(answer.match(CLAIM))].filter(
    (claim) => claim.length > 1 || new RegExp(`\\p{Sc}${claim}(?![.,]?\\d)`, "u").test(answer),
  );
  const isGiven = (claim: string) => new RegExp(`(?<!\\d\\.?)${escapeRegExp(claim)}(?!\\.?\\d)`).test(sources);
  return { count: claims.length, unfounded: claims.filter((claim) => !isGiven(claim)) };
}

function matchesSubset(actual: Json | undefined, wanted: Json): boolean {
  if (!isJsonObject(wanted)) return sameJson(actual, wanted);
  return isJsonObject(actual) && Object.entries(wanted).every(([key, value]) => matchesSubset(actual[key], value));
}

/** Maps each failed check to what is wrong. The caller runs the `code` and `judge` checks itself. */
export function failedChecks(run: Run, expected: Expectation, original: Run | undefined): Record<string, string> {
  const { status, result, reply, called = [], neverCalled = [], order = [], sameCalls, grounded } = expected;
  const tools = toolSequence(run);
  const callsOf = ({ steps }: Run) => steps.flatMap(({ calls }) => calls.map((call) => [call.tool, call.arguments]));
  const [missing, forbidden] = [
    called.filter((tool) => !tools.includes(tool)),
    neverCalled.filter((tool) => tools.includes(tool)),
  ];
  const inOrder = tools.reduce((reached, tool) => reached + Number(tool === order[reached]), 0) >= order.length;
  const { unfounded } = claimsIn(run);
  const problems = {
    status:
      status !== undefined &&
      run.status !== status &&
      `it ${run.diverged ? "diverged" : `is ${run.status}`}, and is not ${status}`,
    result:
      result !== undefined &&
      !matchesSubset(run.result, result) &&
      `its result is ${singleLine(JSON.stringify(run.result), 200)}`,
    reply: reply !== undefined && !new RegExp(reply, "u").test(run.reply ?? "") && `its reply does not match ${reply}`,
    called: missing.length > 0 && `it never called ${missing.join(", ")}`,
    neverCalled: forbidden.length > 0 && `it called ${forbidden.join(", ")}`,
    order: !inOrder && `it called ${tools.join(", ") || "nothing"}`,
    sameCalls:
      sameCalls && original && !sameJson(callsOf(run), callsOf(original)) && "its calls differ from the original's",
    grounded: grounded && unfounded.length > 0 && `no result or message holds ${singleLine(unfounded.join(", "), 200)}`,
  };
  return Object.fromEntries(
    Object.entries(problems).filter((entry): entry is [string, string] => typeof entry[1] === "string"),
  );
}
