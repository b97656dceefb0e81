import { type Stages, withOutput } from "../../domain/agent/stages.ts";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import { ofType } from "../../domain/task/events.ts";
import type { TaskReader } from "../task/reader.ts";
import type { Range } from "../task/timeline.ts";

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

const isOfStage = ofType("StageStarted", "StageCompleted", "StageFailed", "TaskCancelled");

export async function stageRuns(reader: TaskReader, task: TaskSummary, { beyond, limit }: Range): Promise<StageRun[]> {
  const runs: StageRun[] = [];
  let outputs = (beyond !== null && (await reader.find(task.id, beyond))?.stages.outputs) || [];
  for await (const event of reader.timeline.walk(task, { beyond, backward: false }, "stages", isOfStage)) {
    const { revision } = event;
    const last = runs.at(-1);
    if (event.type === "StageStarted") {
      if (runs.length === limit) break;
      const { stage: name, attempt } = event.data;
      const open = { status: "RUNNING", endRevision: null, outputRevision: null } as const;
      runs.push({ taskId: task.id, revision, name, attempt, input: outputs, ...open });
    } else if (event.type === "StageCompleted") {
      if (last) Object.assign(last, { status: "COMPLETED", endRevision: revision, outputRevision: event.data.output });
      outputs = withOutput(outputs, event.data);
    } else if (last?.status === "RUNNING") Object.assign(last, { status: "FAILED", endRevision: revision });
  }
  return runs;
}
