import type { EventRef } from "../../domain/log/envelope.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { callEvents } from "../../domain/task/call-events.ts";
import { publicCallId } from "../../domain/task/call-ids.ts";
import { isCallEvent } from "../../domain/task/calls.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import type { Task } from "../../domain/task/task.ts";
import type { AgentReader } from "../agent/reader.ts";
import type { Log } from "../log/log.ts";
import type { TaskCall } from "../task/timeline.ts";

/** References to the events behind a tool call. */
export interface Chain {
  call: TaskCall;
  task: Task;
  /** From what set it all off, through each delegation, to the start of the call's own task. */
  causes: EventRef[];
  /** Revisions in the call's task. */
  request: number | null;

  reply: number;
  /** The version under which the call was asked for, which the task may have left since. */
  agentVersion: string;
  own: number[];
}

export async function chainBehind(reader: AgentReader, log: Log, id: string): Promise<Chain> {
  const call = await reader.call(id);
  const task = await reader.require(call.taskId);
  const asked = call.undoes === null ? call : await reader.call(publicCallId(task.id, { id: call.undoes }));
  const reply = await reader.eventAt(task.id, asked.requestRevision);

  const own: number[] = [];
  for await (const event of reader.timeline.ofTypes(
    task,
    Object.keys(callEvents) as TaskEvent["type"][],
    call.requestRevision,
  )) {
    if (isCallEvent(event) && event.data.call === call.id) own.push(event.revision);
  }
  const request = reply?.type === "ModelReplied" ? reply.data.request : null;
  const then = await reader.find(task.id, request ?? asked.requestRevision);
  return {
    call,
    task,
    agentVersion: (then ?? task).agentVersion,
    causes: await causesOf(reader, log, task),
    request,
    reply: asked.requestRevision,
    own,
  };
}

async function causesOf(reader: AgentReader, log: Log, task: Task): Promise<EventRef[]> {
  const start = { stream: taskStream(task.id), revision: 0 };
  if (task.fork?.parent) return [...(await causesOf(reader, log, await reader.require(task.fork.parent.id))), start];
  const parent = task.delegation.lineage?.parent;
  const source = parent === undefined ? task.origin?.stream : taskStream(parent);
  if (source === undefined) return [start];
  const cause = (await reader.eventAt(task.id, 0))?.causationId;
  // A parent or a delivery may have been disposed of, and the chain then begins later.
  const delegator = parent === undefined ? undefined : await reader.find(parent);
  const earlier = delegator ? await causesOf(reader, log, delegator) : [];
  for await (const page of log.pages(source)) {
    const found = page.find((stored) => stored.id === cause);
    if (!found) continue;
    const named = log.traitsOf(found.type).causes?.(log.peekAny(found).data, source) ?? [];
    const retirements = await Promise.all(named.map(({ stream }) => log.retirementOf(stream)));
    const delivered = named.filter((_, index) => !retirements[index]?.isDisposed);
    return [...earlier, ...delivered, { stream: source, revision: found.revision }, start];
  }
  return [...earlier, start];
}
