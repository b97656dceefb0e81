import { isoTime } from "../core/time.ts";
import type { Caution } from "./call-events.ts";
import { callRef } from "./call-ids.ts";
import type { Call, CallSummary } from "./calls.ts";
import type { NewTaskEvent } from "./events.ts";
import type { Command } from "./task.ts";
import { ONE_APPROVER, stricterRule } from "./tool-rules.ts";

/** A caution says that an irreversible call may have been made already. Such a call always needs approval. */

export type Assessment = Extract<NewTaskEvent, { type: "ToolCallAssessed" }>;

/** Merges new reasons into the call's caution. It gives undefined if the approvers already know them all. */
export function newCaution({ caution: known = {} }: Call, { repeats, restore }: Caution): Caution | undefined {
  const added = {
    ...(repeats && !known.repeats && { repeats }),
    ...(restore && restore.number > (known.restore?.number ?? 0) && { restore }),
  };
  return added.repeats || added.restore ? { ...known, ...added } : undefined;
}

/** Adds a caution to an assessment. Approvals that were given without the caution become void. */
export function withCaution(assessment: Assessment, call: Call, caution: Caution | undefined): Assessment {
  if (!caution) return assessment;
  const hasVotes = call.approvals.some(({ version }) => version === call.version);
  const data = {
    ...assessment.data,
    approval: stricterRule(assessment.data.approval, ONE_APPROVER),
    caution,
    ...(hasVotes && { version: call.version + 1 }),
  };
  return { ...assessment, data };
}

/** Adds a caution to calls that already await approval. They would otherwise be assessed again only after approval. */
export const cautionWaitingCalls =
  (found: Caution): Command =>
  ({ calls }) =>
    calls.flatMap((call) => {
      const { status, effect, rule: approval, reconcilable, auditFields } = call;
      const caution = newCaution(call, found);
      if (status !== "AWAITING_APPROVAL" || effect !== "irreversible" || !caution) return [];
      const data = { ...callRef(call), effect, approval, reconcilable, auditFields };
      return [withCaution({ type: "ToolCallAssessed", data, content: null }, call, caution)];
    });

export function cautionText({ caution }: Pick<CallSummary, "caution">): string | null {
  if (!caution) return null;
  const { repeats, restore } = caution;
  return [
    repeats && `The same call was made before, as ${repeats}. Approve this one only if it should happen again.`,
    restore &&
      `The log was restored from a backup at ${isoTime(restore.at)}, and this call may have been made after that backup was taken. Check in the system that it acts on.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** An end user is not shown a call's attempts, so a retry gets the warning too. */
export function cautionForUser({ caution, attempt, status }: CallSummary): string | null {
  const mayRepeat = caution !== undefined || (attempt > 0 && status === "AWAITING_APPROVAL");
  return mayRepeat ? "This may have been done already. Confirm it only if it should happen again." : null;
}
