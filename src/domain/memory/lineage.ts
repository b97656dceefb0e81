import { isCharacter, termsOf } from "../search/terms.ts";
import type { Memory } from "./slot.ts";

/**
 * Lineage is a graph of what the log says that text could have passed through. A node is a memory's id, or the stream
 * of a task or a follow-up.
 */

export type Relation =
  /** From a memory to a task that had it in a prompt. */
  | "shown"
  /** Like `shown`, where a search for the task's own request found the memory. */
  | "found"
  /** Between tasks: to a child, a parent, a fork or a follow-up. */
  | "passed"
  /** From a task to an episode that it stored. */
  | "left"
  /** From a task to a fact, preference or procedure that was stated in it. */
  | "noted"
  /** From an episode, through a model's study or summary, to what the model wrote. */
  | "drawn"
  /** From a memory to a copy that was merged into it. */
  | "merged";

export interface Link {
  relation: Relation;
  origin: string;
  /** What the origin learned after this revision was not passed on. It is null if everything was. */
  originRevision: number | null;
  target: string;
  /** The revision from which the target has what was passed on. */
  targetRevision: number;
}

/** Whether the link passes on something that its origin learned at the revision `since`. */
export const carries = ({ originRevision }: Link, since: number): boolean => since <= (originRevision ?? Infinity);

export const isShowing = ({ relation }: Link): boolean => relation === "shown" || relation === "found";

/** The links by which anything reached the node. The walk ends at the memories that tasks were shown. */
export function upstreamLinks(node: string, linksInto: ReadonlyMap<string, readonly Link[]>): Link[] {
  const upstream = new Set<Link>();
  const reached = new Map([[node, Infinity]]);
  const waiting = [node];
  for (const target of waiting) {
    for (const link of linksInto.get(target) ?? []) {
      if (link.targetRevision > (reached.get(target) ?? -1)) continue;
      upstream.add(link);
      const upTo = link.originRevision ?? Infinity;
      if (isShowing(link) || upTo <= (reached.get(link.origin) ?? -1)) continue;
      reached.set(link.origin, upTo);
      waiting.push(link.origin);
    }
  }
  return [...upstream];
}

/** A version of a memory that another has superseded. */
export interface Correction {
  old: Memory;
  /** All the later versions under the same key. */
  later: readonly Memory[];
}

/**
 * How a correction affects a memory in the old version's lineage. The episode that stated the old version becomes
 * `history`. One that drew on it is `overtaken`: still a true record, which a search finds and a prompt leaves out.
 */
export type CorrectionEffect = "history" | "overtaken";

export function effectOfCorrection(
  { old, later }: Correction,
  memory: Memory,
  upstream: readonly Link[],
): CorrectionEffect | undefined {
  const cameWith = ({ id, source }: Memory) =>
    id === memory.id || (source !== null && source.stream === memory.source?.stream);
  if (memory.kind === "EPISODE" && cameWith(old)) return "history";
  if (later.some(cameWith)) return undefined;
  const wasAskedFor = upstream.some(
    ({ relation, origin, target }) => relation === "found" && origin === old.id && target === memory.source?.stream,
  );
  // Every task is shown the profile, so being shown alone would take all of a subject's episodes out of its prompts.
  return wasAskedFor || repeatsDropped(memory.text, old.text, later.at(-1)?.text ?? "") ? "overtaken" : undefined;
}

function repeatsDropped(text: string, before: string, after: string): boolean {
  const kept = new Set(termsOf(after));
  const dropped = new Set(termsOf(before).filter((term) => !kept.has(term) && !isCharacter(term)));
  return termsOf(text).some((term) => dropped.has(term));
}
