import { sameJson } from "../../domain/core/json.ts";
import type { RecordedArguments } from "../../domain/forks/commands.ts";
import { editIn } from "../../domain/task/call-payloads.ts";
import type { CallSummary } from "../../domain/task/calls.ts";
import type { AgentReader } from "../agent/reader.ts";

/**
 * A recorded result belongs to the arguments that the parent's call ran with, so the fork's call `own` takes those with
 * it, and its model is told of an edit as the parent's was.
 */
export async function recordedArguments(
  reader: AgentReader,
  parentId: string,
  source: CallSummary,
  own: CallSummary,
): Promise<RecordedArguments> {
  const { editRevision, inputRevision } = source;
  if (editRevision === own.editRevision && inputRevision === own.inputRevision) return {};
  const isEditNew = editRevision !== null && editRevision !== own.editRevision;
  const [edit, written, input] = await Promise.all([
    isEditNew ? reader.eventAt(parentId, editRevision).then(editIn) : undefined,
    reader.rawArgumentsOf(parentId, source),
    reader.argumentsOf(parentId, source),
  ]);
  const isAuditStale = own.auditFields !== null && !sameJson(own.auditFields, source.auditFields);
  return {
    edit,
    input: edit && sameJson(written, input) ? undefined : input,
    auditFields: isAuditStale ? (source.auditFields ?? {}) : undefined,
  };
}
