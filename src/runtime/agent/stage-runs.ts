import { type Stages, withOutput } from "../../domain/agent/stages.ts";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import type { Timeline } from "../task/timeline.ts";

/** One attempt at a stage. Its input and output stay in the events that the revisions name. */
export interface StageRun {
  taskId: string;
  revision: number;
  name: string;
  attempt: number;
  status: "RUNNING" | "COMPLETED" | "FAILED";
  input: Stages["outputs"];
  endRevision: number | null;
  outputRevision: number | null;
}

export async function stageRuns(timeline: Timeline, task: TaskSummary): Promise<StageRun[]> {
  const runs: StageRun[] = [];
  let outputs: Stages["outputs"] = [];
  const types = ["StageStarted", "StageCompleted", "StageFailed", "TaskCancelled"] as const;
  for await (const event of timeline.ofTypes(task, types)) {
    const { revision } = event;
    const last = runs.at(-1);
    if (event.type === "StageStarted") {
      const { stage: name, attempt } = event.data;
      const open = { status: "RUNNING", endRevision: null, outputRevision: null } as const;
      runs.push({ taskId: task.id, revision, name, attempt, input: outputs, ...open });
    } else if (last && event.type === "StageCompleted") {
      Object.assign(last, { status: "COMPLETED", endRevision: revision, outputRevision: event.data.output });
      outputs = withOutput(outputs, event.data);
    } else if (last?.status === "RUNNING") Object.assign(last, { status: "FAILED", endRevision: revision });
  }
  return runs;
}
