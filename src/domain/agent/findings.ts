import { z } from "zod";
import { badInput } from "../core/errors.ts";
import { indentedList, singleLine } from "../core/text.ts";
import { taskTool } from "../task/builtin.ts";
import { type Call, isCallEvent } from "../task/calls.ts";
import type { TaskEvent } from "../task/events.ts";
import type { InlineCall } from "../task/inline-calls.ts";

export interface Source {
  call: string;
  tool: string;
}

/** A finding with a source is a confirmed fact. One without is a hypothesis. */
interface Finding {
  id: string;
  text: string | null;
  source: Source | null;
}

export interface Findings {
  items: readonly Finding[];
  /** How many findings there have ever been, so that no id is used twice. */
  count: number;
  /** The latest call of each tool that succeeded. */
  latest: readonly Source[];
}

export const NO_FINDINGS: Findings = { items: [], count: 0, latest: [] };

const FINDINGS_MAX = 100;
const text = z.string().trim().min(1).max(500);

export const UPDATE_FACTS = taskTool(
  "Keep what is known. A fact needs a tool call that has succeeded and shows it; anything else is a hypothesis. With no arguments, it gives them all.",
  z.strictObject({
    facts: z
      .array(
        z.strictObject({ text, source: z.string().describe("The call's id, or a tool's name for its latest call.") }),
      )
      .optional(),
    hypotheses: z.array(text).optional(),
    drop: z.array(z.string()).optional().describe("Ids, such as H2, of what is settled or no longer holds."),
  }),
);

/** `calls` are the task's calls after the event. */
export function evolveFindings(findings: Findings, event: TaskEvent, calls: readonly Call[]): Findings {
  if (event.type === "FindingsUpdated") {
    const { added, dropped } = event.data;
    const kept = findings.items.filter(({ id }) => !dropped.includes(id));
    const fresh = added.map((finding, index) => ({ ...finding, text: event.content?.texts[index] ?? null }));
    return { ...findings, items: [...kept, ...fresh], count: findings.count + added.length };
  }
  if (!isCallEvent(event)) return findings;
  const { call, tool } = event.data;
  if (tool === null || calls.find(({ id }) => id === call)?.status !== "SUCCEEDED") return findings;
  return { ...findings, latest: [...findings.latest.filter((source) => source.tool !== tool), { call, tool }] };
}

/** `sourceOf` resolves the call that a fact cites, or gives undefined if that call cannot confirm a fact. */
export const updateFacts =
  (
    { facts = [], hypotheses = [], drop = [] }: z.infer<typeof UPDATE_FACTS.input>,
    sourceOf: (cited: string) => Source | undefined,
  ): InlineCall =>
  ({ findings }) => {
    if (facts.length + hypotheses.length + drop.length === 0) {
      return { events: [], result: findings.items.map(findingText).join("\n") || "There are none." };
    }
    const dropped = findings.items.map(({ id }) => id).filter((id) => drop.includes(id));
    const unknown = drop.find((id) => !dropped.includes(id));
    if (unknown !== undefined) throw badInput(`There is no fact or hypothesis ${singleLine(unknown, 40)}.`);
    const sources = facts.map(({ source }) => sourceOf(source) ?? rejectSource(source));
    const added = [...sources, ...hypotheses.map(() => null)].map((source, index) => ({
      id: `${source ? "F" : "H"}${findings.count + index + 1}`,
      source,
    }));
    if (findings.items.length - dropped.length + added.length > FINDINGS_MAX) {
      throw badInput(`At most ${FINDINGS_MAX} facts and hypotheses are kept. Drop some.`);
    }
    const texts = [...facts.map((fact) => fact.text), ...hypotheses];
    return {
      events: [{ type: "FindingsUpdated", data: { added, dropped }, content: { texts } }],
      result: { added: added.map(({ id }) => id), dropped },
    };
  };

function rejectSource(source: string): never {
  throw badInput(
    `"${singleLine(source, 80)}" names no earlier call that succeeded and could show a fact. Record it as a hypothesis.`,
  );
}

function findingText({ id, text, source }: Finding): string {
  return `${id} ${singleLine(text ?? "(erased)", 1500)}${source ? ` (${source.tool}, call ${source.call})` : ""}`;
}

/** Lists the facts or the hypotheses for the state bar, newest first. */
export function findingsText({ items }: Findings, confirmed: boolean, maxBytes: number): string {
  const shown = items.filter(({ source }) => (source !== null) === confirmed);
  return indentedList(shown.map(findingText).reverse(), maxBytes);
}
