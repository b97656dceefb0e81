import { personOf } from "../../domain/core/actor.ts";
import { isoTime } from "../../domain/core/time.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { publicCallId } from "../../domain/task/call-ids.ts";
import { type Call, isCallEvent, isOpen, requestsCalls } from "../../domain/task/calls.ts";
import { kindOf } from "../../domain/task/fork.ts";
import type { Task } from "../../domain/task/task.ts";
import type { TaskChange } from "../../runtime/task/changes.ts";
import { AUDIT_FIELD_KEYS } from "../audit-fields/fields.ts";
import { keysOf } from "../engine/packs.ts";
import { LIVE_SCHEMA, type Projection, type Row, tenantIndex, withoutUsual, withUsual } from "../engine/projection.ts";

/** A row's `summary` leaves out the fields that have these values, and those that have a column. */
const USUAL: Row = {
  undoes: null,
  index: 0,
  version: 1,
  attempt: 1,
  rule: null,
  expiresAt: null,
  cutOffBy: null,
  contradicted: false,
  supplied: null,
  editRevision: null,
};

/** A call's id within its task, in SQL. */
export const ownIdIn = (table: string): string => `substr(${table}.id, strpos(${table}.id, '.') + 1)`;

/** A row as a `TaskCall`, in SQL. */
export const CALL = `${withUsual("summary", USUAL)} || jsonb_build_object(
  'id', ${ownIdIn("tool_calls")}, 'taskId', split_part(id, '.', 1), 'tool', tool, 'effect', effect, 'status', status,
  'auditFields', audit_fields, 'kind', kind, 'tenantRef', tenant)`;

export const toolCallsProjection: Projection = {
  name: "tool_calls",
  group: "tasks",
  version: 5,
  columns: {
    id: "text",
    place: 'text collate "C"',
    tool: "text",
    kind: "text",
    agent: "text",
    agent_version: "text",
    model: "text",
    subject_ref: "text",
    root_id: "text",
    started_by: "text",
    effect: "text",
    status: "text not null",
    undoes: "text",
    approved_by: "text[]",
    audit_fields: "jsonb",
    requested_at: "timestamptz not null",
    summary: "jsonb not null",
  },
  fixed: ["place", "tool", "agent", "agent_version", "model", "subject_ref", "started_by", "requested_at"],
  streamOf: `'${taskStream("")}' || split_part(id, '.', 1)`,
  packing: {
    shared: ["kind", "agent", "agent_version", "subject_ref", "root_id", "started_by"],
    keys: {
      ...keysOf("tool", "kind", "agent", "agent_version", "model", "effect", "status", "subject_ref", "started_by"),
      approved_by: "unnest(approved_by)",
      ...AUDIT_FIELD_KEYS,
    },
    time: "requested_at",
    // An undo is looked up by the call that it undoes.
    only: "undoes is null and summary #> '{rule,bySubject}' is null",
  },
  ofUser: (agents) => `kind = 'REAL' and summary #> '{rule,bySubject}' is not null and (agent = any(${agents})
    or exists (select from ${LIVE_SCHEMA}.tasks root where root.id = root_id and root.agent = any(${agents})))`,
  indexes: [
    "(place)",
    "(tool, place)",
    tenantIndex("place"),
    `${tenantIndex("status", "place")} and status <> 'SUCCEEDED'`,
    "(tool, requested_at)",
    "(subject_ref) where subject_ref is not null",
    "(status, place) where status <> 'SUCCEEDED'",
    "(undoes) where undoes is not null",
    "using gin (approved_by) where approved_by is not null",
    "using gin (audit_fields jsonb_path_ops) where audit_fields is not null",
  ],
  apply(changes) {
    const latest = new Map<string, { task: Task; call: Call; origin: Row | undefined }>();
    for (const change of changes) {
      const { event, task } = change;
      for (const call of touchedCalls(change)) {
        const id = publicCallId(task.id, call);
        const isNew = requestsCalls(event) || event.type === "UndoRequested" || event.type === "TaskForked";
        latest.set(id, { task, call, origin: isNew ? originOf(change, call) : latest.get(id)?.origin });
      }
    }
    return {
      upsert: [...latest].map(([id, { task, call, origin }]) => ({ id, ...origin, ...columnsOf(task, call) })),
      updates: [...new Set(Array.from(latest.values(), ({ task }) => task.id))].map(taskStream),
    };
  },
};

/** The columns that are as of the call's request. Its task may move to another version while it is open. */
function originOf({ event, task }: TaskChange, { index }: Call): Row {
  return {
    place: `${event.position}.${String(index).padStart(3, "0")}`,
    model: event.type === "ModelReplied" ? event.data.model : undefined,
    agent_version: task.agentVersion,
  };
}

function touchedCalls({ event, task }: TaskChange): readonly Call[] {
  if (event.type === "TaskForked") return task.calls.filter(isOpen);
  if (isCallEvent(event)) return task.calls.filter((call) => call.id === event.data.call);
  return task.calls.filter(
    (call) => call.requestRevision === event.revision || call.outcomeRevision === event.revision,
  );
}

function columnsOf(task: Task, call: Call) {
  const { id: taskId, agent, subjectRef, startedBy } = task;
  const { failures, retryAt, reconcilable, reconciled, resolutions, id, tool, effect, status, auditFields, ...shown } =
    call;
  const approvers = call.approvals.filter(({ approved }) => approved).map(({ actor }) => personOf(actor));
  return {
    kind: kindOf(task),
    tool: call.tool,
    agent,
    subject_ref: subjectRef,
    root_id: task.rootId,
    started_by: startedBy,
    effect: call.effect,
    status: call.status,
    undoes: call.undoes && publicCallId(taskId, { id: call.undoes }),
    approved_by: approvers.length > 0 ? approvers : null,
    audit_fields: call.auditFields,
    requested_at: isoTime(call.requestedAt),
    summary: withoutUsual(shown, USUAL),
  };
}
