import { isoTime } from "../../domain/core/time.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { isActive } from "../../domain/task/lifecycle.ts";
import { latestTasks } from "../../runtime/task/changes.ts";
import { namedBy, OFTEN_UPDATED, type Projection, tenantIndex, withoutUsual } from "../engine/projection.ts";
import { type StoredSummary, storedSummary } from "./summaries.ts";

/** A row's `summary` leaves out the fields that have these values. */
export const USUAL_SUMMARY = {
  subjectRef: null,
  priority: "NORMAL",
  conversation: false,
  replyRevision: null,
  resultRevision: null,
  questionRevision: null,
  wakesAt: null,
  stage: null,
  parentId: null,
  kind: "REAL",
  needs: "nothing",
  fork: null,
  goalRevision: 0,
  trouble: null,
  trigger: null,
  childCount: 0,
  failedCallCount: 0,
  erased: false,
} satisfies Partial<StoredSummary["summary"]>;

export const tasksProjection: Projection = {
  name: "tasks",
  group: "tasks",
  version: 7,
  columns: {
    id: "text",
    place: 'text collate "C"',
    agent: "text not null",
    status: "text not null",
    subject_ref: "text",
    /** Its own key, where it has no subject. */
    key_ref: "text",
    trigger: "text",
    kind: "text not null",
    fork_of: "text",
    capped: "boolean not null",
    waiting_for: "jsonb",
    asking: "boolean not null",
    /** Null unless a call has failed. */
    failed_tools: "jsonb",
    created_at: "timestamptz not null",
    summary: "jsonb not null",
    /** The parts of the summary that quote content, encrypted for the task's owner. */
    text: "bytea",
  },
  fixed: ["place", "agent", "subject_ref", "key_ref", "trigger", "created_at"],
  storage: OFTEN_UPDATED,
  streamOf: `'${taskStream("")}' || id`,
  ofStreams: namedBy("id", taskStream("")),
  ofUser: (agents) => `kind = 'REAL' and agent = any(${agents})`,
  indexes: [
    "(place)",
    "(status, place)",
    "(agent, place)",
    tenantIndex("place"),
    tenantIndex("status", "place"),
    "(subject_ref, place) where subject_ref is not null",
    "(key_ref) where key_ref is not null",
    "(trigger, status, place) where trigger is not null",
    "(trigger, coalesce(subject_ref, tenant, ''), status, place) where trigger is not null",
    "(trigger, place) where trigger is not null",
    "(agent) where capped",
    "(place) where waiting_for is not null",
    "(place) where asking",
    "(place) where failed_tools is not null",
    "(fork_of) where fork_of is not null",
  ],
  async apply(changes, _others, log) {
    const starts = changes.filter(({ event }) => event.type === "TaskStarted" || event.type === "TaskForked");
    const startPositions = new Map(starts.map(({ task, event }) => [task.id, event.position]));
    const stored = await Promise.all(
      latestTasks(changes).map(async (task) => ({ task, ...(await storedSummary(log, task)) })),
    );
    return {
      upsert: stored.map(({ task, summary, text }) => ({
        id: summary.id,
        place: startPositions.get(summary.id),
        agent: summary.agent,
        status: summary.status,
        subject_ref: summary.subjectRef,
        key_ref: summary.keyRef,
        trigger: summary.trigger,
        kind: summary.kind,
        fork_of: summary.fork?.parentId,
        waiting_for: summary.waitingFor.length > 0 ? summary.waitingFor : null,
        asking: summary.questionRevision !== null,
        failed_tools: summary.failedCallCount > 0 ? summary.failedTools : null,
        capped: task.billing.cap !== null && isActive(task.lifecycle),
        created_at: isoTime(summary.createdAt),
        summary: withoutUsual(summary, USUAL_SUMMARY),
        text: text && `\\x${text.toString("hex")}`,
      })),
    };
  },
};
