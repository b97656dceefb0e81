import type { JsonObject } from "../../domain/core/json.ts";
import { toJson } from "../../domain/core/json.ts";
import type { Instant } from "../../domain/core/time.ts";
import { toolNames } from "../../domain/task/call-events.ts";
import { parseArguments } from "../../domain/task/call-payloads.ts";
import { requestsCalls } from "../../domain/task/calls.ts";
import { ofType, type TaskEvent } from "../../domain/task/events.ts";
import type { Task } from "../../domain/task/task.ts";
import type { AgentReader } from "../agent/reader.ts";
import { callCourses } from "../task/call-courses.ts";
import type { TaskReader } from "../task/reader.ts";
import type { TaskCall } from "../task/timeline.ts";
import { WHOLE } from "../task/timeline.ts";

/** One reply with its calls, or one thing that a workflow's code asked for, by revision. */
export interface StepRecord {
  taskId: string;
  number: number;
  request: number;
  revision: number;
  at: Instant;
  calls: TaskCall[];
  /** What the model was answering, such as `goal`, `message`, `result of lookup` or `error of refund`. */
  cause(): Promise<string>;
}

export async function stepsOf(reader: TaskReader, task: Task, range = WHOLE): Promise<StepRecord[]> {
  const replies = await reader.timeline.select(
    task,
    range,
    "steps",
    ofType("ModelReplied", "ToolCallsRequested", "StepRecorded"),
  );
  const revisions = replies.map(({ revision }) => revision);
  const calls = await callCourses(reader, task, revisions);
  let causes: Promise<Map<number, string | undefined>> | undefined;
  return replies.map(({ revision, at, data }) => ({
    ...{ taskId: task.id, number: data.step, request: "request" in data ? data.request : revision, revision, at },
    calls: calls.get(revision) ?? [],
    async cause() {
      causes ??= causesOf(reader, task, revisions);
      return (await causes).get(revision) ?? "goal";
    },
  }));
}

/** Finds the nearest cause before each of these replies, by reading backward from the last. */
async function causesOf(
  { timeline }: TaskReader,
  task: Task,
  replies: number[],
): Promise<Map<number, string | undefined>> {
  const causes = new Map<number, string | undefined>();
  const open = replies.toSorted((a, b) => a - b);
  const isCause = (event: TaskEvent): event is TaskEvent => causeIn(event) !== undefined;
  for await (const event of timeline.walk(task, { beyond: open.at(-1) ?? 0, backward: true }, "causes", isCause)) {
    for (const reply of open.splice(open.findLastIndex((revision) => revision < event.revision) + 1))
      causes.set(reply, causeIn(event));
    if (open.length === 0) break;
  }
  return causes;
}

function causeIn(event: TaskEvent): string | undefined {
  const outcome = (isResult: boolean, tool: string | null) =>
    `${isResult ? "result" : "error"} of ${toolNames([tool])}`;
  switch (event.type) {
    case "MessageReceived":
      return "message";
    case "VerificationFailed":
      return "failed verification";
    case "ToolCallSucceeded":
    case "ToolCallFailed":
    case "ToolCallRejected":
    case "ToolCallDenied":
    case "ApprovalExpired":
      return outcome(event.type === "ToolCallSucceeded", event.data.tool);
    case "ToolCallReplayed":
      return outcome(event.data.succeeded, event.data.tool);
    case "ToolCallResolved":
      return outcome(event.data.resolution === "SUCCEEDED", event.data.tool);
    default:
      return undefined;
  }
}

/** The content by which two steps are compared. `hold` wraps each result's read, so that a caller can limit them. */
export async function comparableContent(
  reader: AgentReader,
  { taskId, revision, calls }: StepRecord,
  hold = <T>(read: () => Promise<T>) => read(),
): Promise<JsonObject> {
  const event = await reader.eventAt(taskId, revision);
  if (event?.type === "StepRecorded") return toJson(event.content) as JsonObject;
  const reply = event && requestsCalls(event) ? event.content : null;
  const described = calls.map(async (call) => {
    const [written, ending] = [reply?.calls[call.index], await hold(() => reader.endingOf(taskId, call))];
    const outcome: JsonObject = {};
    const files = ending?.ok ? ending.attachments?.map(({ name, sha256 }) => ({ name, sha256 })) : undefined;
    if (files) outcome.files = files;
    if (ending?.ok) outcome.result = ending.value;
    else if (ending) outcome.error = ending.prefix + ending.value;
    return {
      tool: written?.name ?? call.tool,
      arguments: written ? (parseArguments(written.arguments) ?? written.arguments) : null,
      ...(call.editRevision !== null && { editedTo: (await reader.rawArgumentsOf(taskId, call)) ?? null }),
      ...outcome,
    };
  });
  const text = event?.type === "ModelReplied" ? (event.content?.text.trim() ?? null) : null;
  return { text, calls: await Promise.all(described) };
}
