import { summarize } from "../../domain/task/summary.ts";
import { isoTime } from "../../domain/time.ts";
import { latestTasks } from "../../runtime/task/changes.ts";
import type { Projection } from "../projection.ts";

export const tasksProjection: Projection = {
  name: "tasks",
  version: 1,
  columns: {
    id: "text",
    place: 'text collate "C"',
    agent: "text not null",
    status: "text not null",
    subject_ref: "text",
    created_at: "timestamptz not null",
    summary: "jsonb not null",
  },
  fixed: ["place", "agent", "subject_ref", "created_at"],
  indexes: ["(place)", "(status, place)", "(agent, place)", "(subject_ref, place) where subject_ref is not null"],
  apply(changes) {
    const starts = changes.filter(({ event }) => event.type === "TaskStarted");
    const places = new Map(starts.map(({ task, event }) => [task.id, event.position]));
    return {
      upsert: latestTasks(changes)
        .map(summarize)
        .map((summary) => ({
          id: summary.id,
          place: places.get(summary.id),
          agent: summary.agent,
          status: summary.status,
          subject_ref: summary.subjectRef,
          created_at: isoTime(summary.createdAt),
          summary,
        })),
    };
  },
};
