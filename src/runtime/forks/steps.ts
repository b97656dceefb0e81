import type { JsonObject } from "../../domain/core/json.ts";
import type { Instant } from "../../domain/core/time.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { parseArguments } from "../../domain/task/call-payloads.ts";
import { type Call, evolveCalls } from "../../domain/task/calls.ts";
import { undosAmong } from "../../domain/task/undo.ts";
import type { AgentReader } from "../agent/reader.ts";
import type { Log } from "../log/log.ts";
import type { TaskCall } from "../task/timeline.ts";

/** One reply with its calls, by revision. */
export interface StepRecord {
  taskId: string;
  number: number;
  request: number;
  revision: number;
  at: Instant;
  /** What the model was answering, such as `goal`, `message`, `result of lookup` or `error of refund`. */
  cause: string;
  calls: TaskCall[];
}

export async function stepsOf(log: Log, task: { id: string; revision: number }): Promise<StepRecord[]> {
  const steps: StepRecord[] = [];
  let calls: readonly Call[] = [];
  const undos = new Map<string, string>();
  let cause = "goal";
  for await (const page of log.pages(taskStream(task.id), 0, task.revision)) {
    for (const stored of page.filter(({ type }) => type !== "ModelRequested")) {
      const event = log.peekTaskEvent(stored);
      calls = evolveCalls(calls, event);
      if (event.type === "ModelReplied") {
        const { revision, at, data } = event;
        steps.push({ taskId: task.id, number: data.step, request: data.request, revision, at, cause, calls: [] });
      }
      if (event.type === "MessageReceived") cause = "message";
      if (event.type === "VerificationFailed") cause = "failed verification";
      for (const [call, undo] of undosAmong(calls)) undos.set(call, undo);
      for (const call of calls) {
        const step = steps[call.step - 1];
        if (step && call.undoes === null) step.calls[call.index] = { ...call, taskId: task.id };
        if (call.outcomeRevision === event.revision)
          cause = `${call.status === "SUCCEEDED" ? "result" : "error"} of ${call.tool ?? "an unknown tool"}`;
      }
    }
  }
  for (const call of steps.flatMap((step) => step.calls)) call.undoneBy = undos.get(call.id);
  return steps;
}

/** The content by which two steps are compared. `hold` wraps each result's read, so that a caller can limit them. */
export async function comparableContent(
  reader: AgentReader,
  { taskId, revision, calls }: StepRecord,
  hold = <T>(read: () => Promise<T>) => read(),
): Promise<JsonObject> {
  const event = await reader.eventAt(taskId, revision);
  const reply = event?.type === "ModelReplied" ? event.content : null;
  const described = calls.map(async (call) => {
    const [written, ending] = [reply?.calls[call.index], await hold(() => reader.endingOf(taskId, call))];
    const outcome: JsonObject = {};
    if (ending?.ok) outcome.result = ending.value;
    else if (ending) outcome.error = ending.prefix + ending.value;
    return {
      tool: written?.name ?? call.tool,
      arguments: written ? (parseArguments(written.arguments) ?? written.arguments) : null,
      ...(call.editRevision !== null && { editedTo: (await reader.rawArgumentsOf(taskId, call)) ?? null }),
      ...outcome,
    };
  });
  return { text: reply?.text.trim() ?? null, calls: await Promise.all(described) };
}
