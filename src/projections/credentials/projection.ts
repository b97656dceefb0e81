import { holdersOf } from "../../domain/credentials/credential.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { latestTasks } from "../../runtime/task/changes.ts";
import { namedBy, type Projection } from "../engine/projection.ts";

/** The tasks that wait for credentials. */
export const credentialWaitsProjection: Projection = {
  name: "credential_waits",
  group: "tasks",
  version: 1,
  columns: {
    task_id: "text",
    agent: "text not null",
    /** For each wait, its `name`, `listing`, `refused`, and the `holders` whose credential ends it. Null is the deployment. */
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
      agent: task.agent,
      waits: task.credentials.awaited.map(({ name, level, listing = false, refused = null }) => ({
        name,
        refused,
        listing,
        holders: holdersOf(task).flatMap((holder) => (level && level !== holder.level ? [] : [holder.ref])),
      })),
    }));
    return {
      upsert: rows.filter(({ waits }) => waits.length > 0),
      remove: rows.filter(({ waits }) => waits.length === 0).map((row) => row.task_id),
    };
  },
};
