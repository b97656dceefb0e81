import { holdersOf } from "../../domain/credentials/credential.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { latestTasks } from "../../runtime/task/changes.ts";
import { namedBy, type Projection } from "../engine/projection.ts";

/** The tasks that wait for credentials. */
export const credentialWaitsProjection: Projection = {
  name: "credential_waits",
  group: "tasks",
  version: 2,
  columns: {
    task_id: "text",
    /** For each wait, its `name`, `refused`, whether it is for a `model`, and the `holders` that can end it. Null is the deployment. */
    waits: "jsonb not null",
  },
  fixed: [],
  streamOf: `'${taskStream("")}' || task_id`,
  ofStreams: namedBy("task_id", taskStream("")),
  indexes: [],
  apply(changes) {
    const tasks = latestTasks(changes).filter(({ credentials }) => credentials.hasWaited);
    const rows = tasks.map((task) => ({
      task_id: task.id,
      waits: task.credentials.awaited.map(({ name, call, listing, level, refused = null }) => ({
        name,
        refused,
        model: call === null && !listing,
        holders: holdersOf(task).flatMap((holder) => (level && level !== holder.level ? [] : [holder.ref])),
      })),
    }));
    return {
      upsert: rows.filter(({ waits }) => waits.length > 0),
      remove: rows.filter(({ waits }) => waits.length === 0).map((row) => row.task_id),
    };
  },
};
