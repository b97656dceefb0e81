import type { CallSummary } from "../task/calls.ts";
import type { Task } from "../task/task.ts";
import type { AgentDefinition, StageDefinition } from "./definition.ts";
import type { EarlierCalls } from "./events.ts";

/** A stage starts a new prompt, so it is shown the calls that were already made with its tools. */

const CALLS_MAX = 50;

declare module "../task/feature.ts" {
  interface Feature {
    /** The feature's tools whose earlier calls are never shown to a stage. */
    unlistedTools?: readonly string[];
  }
}

/**
 * Chooses the earlier calls to show a stage: irreversible ones first, and the newest first within each effect. Reads
 * are shown only to a stage that has run before. Calls on the task's own state and files are left to the state bar.
 */
export function earlierCallsFor(
  { features }: Task,
  stage: StageDefinition,
  agent: AgentDefinition,
  calls: readonly CallSummary[],
  hasRun: boolean,
): EarlierCalls | undefined {
  const specOf = ({ tool }: CallSummary) => agent.tools.find(({ name }) => name === tool);
  const unlisted = features.flatMap(({ unlistedTools }) => unlistedTools ?? []);
  const relevant = calls
    .filter(({ tool }) => tool !== null && stage.tools.includes(tool) && !unlisted.includes(tool))
    .filter((call) => call.effect === "irreversible" || specOf(call)?.reach === "world")
    .reverse();
  const ordered = ["irreversible", "idempotent", ...(hasRun ? ["read"] : [])].flatMap((effect) =>
    relevant.filter((call) => (call.effect ?? specOf(call)?.effect) === effect),
  );
  const listed = ordered.slice(0, CALLS_MAX).map((call) => {
    const { id, tool, index, requestRevision, editRevision, outcomeRevision } = call;
    return { id, tool, index, requestRevision, editRevision, outcomeRevision };
  });
  return listed.length > 0 ? { listed, count: ordered.length } : undefined;
}

/** The revisions of the events that hold these calls' arguments and results. */
export function revisionsOf(calls: EarlierCalls | undefined): number[] {
  return (calls?.listed ?? []).flatMap(({ requestRevision, editRevision, outcomeRevision }) => [
    editRevision ?? requestRevision,
    outcomeRevision ?? 0,
  ]);
}
