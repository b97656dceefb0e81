import { personOf } from "../../domain/actor.ts";
import { publicCallId } from "../../domain/task/calls/identity.ts";
import { type Call, isCallEvent } from "../../domain/task/calls/state.ts";
import { isoTime } from "../../domain/time.ts";
import type { TaskChange } from "../../runtime/task/changes.ts";
import type { TaskCall } from "../../runtime/task/timeline.ts";
import type { Projection } from "../projection.ts";

export const toolCallsProjection: Projection = {
  name: "tool_calls",
  version: 1,
  columns: {
    id: "text",
    place: 'text collate "C"',
    tool: "text",
    status: "text not null",
    approved_by: "text[]",
    audit_fields: "jsonb",
    requested_at: "timestamptz not null",
    summary: "jsonb not null",
  },
  fixed: ["place", "tool", "requested_at"],
  indexes: [
    "(place)",
    "(tool, place)",
    "(status, place) where status <> 'SUCCEEDED'",
    "using gin (approved_by) where approved_by is not null",
    "using gin (audit_fields jsonb_path_ops) where audit_fields is not null",
  ],
  apply(changes) {
    const latest = new Map<string, { taskId: string; call: Call; place: string | undefined }>();
    for (const change of changes) {
      const { event, task } = change;
      for (const call of touchedCalls(change)) {
        const id = publicCallId(task.id, call);
        const isNew = event.type === "ModelReplied" || event.type === "UndoRequested";
        const place = isNew ? `${event.position}.${String(call.index).padStart(3, "0")}` : latest.get(id)?.place;
        latest.set(id, { taskId: task.id, call, place });
      }
    }
    return { upsert: [...latest].map(([id, { taskId, call, place }]) => ({ id, place, ...columnsOf(taskId, call) })) };
  },
};

function touchedCalls({ event, task }: TaskChange): readonly Call[] {
  if (isCallEvent(event)) return task.calls.filter((call) => call.id === event.data.call);
  return task.calls.filter(
    (call) => call.requestRevision === event.revision || call.outcomeRevision === event.revision,
  );
}

function columnsOf(taskId: string, call: Call) {
  const { failures, retryAt, reconcilable, reconciled, resolutions, ...shown } = call;
  const approvers = call.approvals.filter(({ approved }) => approved).map(({ actor }) => personOf(actor));
  return {
    tool: call.tool,
    status: call.status,
    approved_by: approvers.length > 0 ? approvers : null,
    audit_fields: call.auditFields,
    requested_at: isoTime(call.requestedAt),
    summary: { ...shown, taskId } satisfies TaskCall,
  };
}
