import { randomUUID } from "node:crypto";
import { sendMessage } from "../../domain/agent/conversation.ts";
import type { Actor } from "../../domain/core/actor.ts";
import { asUuid } from "../../domain/core/digest.ts";
import { badInput, PerdureError } from "../../domain/core/errors.ts";
import { type Json, sameJson } from "../../domain/core/json.ts";
import { closeAnsweredQuestions, forkTask, supplyOutcome } from "../../domain/forks/commands.ts";
import { forkId } from "../../domain/log/streams.ts";
import { keptAfterEdit } from "../../domain/task/attachments.ts";
import { isCallEvent, isOpen } from "../../domain/task/calls.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import { type Command, decide, type Task } from "../../domain/task/task.ts";
import type { ForkTools } from "../../domain/task/tool-rules.ts";
import { recordStep } from "../../domain/workflows/commands.ts";
import { requireToolsKnown } from "../agent/awaited-tools.ts";
import { requireAgent } from "../agent/deployment.ts";
import type { AgentReader } from "../agent/reader.ts";
import { type StarterDeps, unusedTaskId, type VariationRequest, variationOf } from "../agent/starter.ts";
import { livingOwner } from "../log/owners.ts";
import { actorFor, type Caller, idempotencyName } from "../task/caller.ts";
import { noSuchTask } from "../task/folding.ts";
import type { TaskCall } from "../task/timeline.ts";
import { recordedArguments } from "./recorded-arguments.ts";
import { recordedKey } from "./recording.ts";

interface ForkRequest extends VariationRequest {
  taskId: string;
  revision: number;
  tools: ForkTools;
  /** Another agent for the fork: the version that is deployed under a name, or any version that was logged. */
  agent?: string;
  agentVersion?: string;
  /** `message` replaces the message at `revision`, and `result` replaces the call's outcome there. */
  message?: string;
  result?: Json;
  note?: string;
  /** For a rollback or a retry, the later calls that stand. Those that are open at `revision` get their outcomes. */
  kept?: TaskCall[];
  /** Whether the other calls that are open at `revision` may run again. Otherwise those under way are in doubt. */
  outcomesAreKnown?: boolean;
  retry?: true;
  /** Gives a command whose events are stored with the fork's first. */
  lastCommand?(fork: Task): Promise<Command>;
}

export async function forkFor(
  deps: StarterDeps,
  caller: Caller,
  request: ForkRequest,
  idempotencyKey: string | null,
): Promise<Task> {
  const owner = await livingOwner(deps.log, await deps.reader.require(request.taskId));
  const id = forkId(idempotencyKey === null ? randomUUID() : asUuid(idempotencyName(caller, owner, idempotencyKey)));
  return createFork(deps, actorFor(caller, owner), await unusedTaskId(deps.log, id), request);
}

/** The revision that a fork really continues from: before the task's ending, and never between two atomic events. */
export async function forkPoint({ reader }: StarterDeps, task: Task, revision: number): Promise<number> {
  if (revision < 0 || revision > task.revision)
    throw badInput(`Task ${task.id} has no revision ${revision}. Its last is ${task.revision}.`);
  const endings = task.lifecycle.ending
    ? reader.timeline.ofTypes({ id: task.id, revision }, ["TaskCompleted", "TaskFailed", "TaskCancelled"])
    : [];
  for await (const ending of endings) return beforeResult(reader, task, ending.revision - 1);
  let at = await beforeResult(reader, task, revision);
  while (at < task.revision && areAtomic(await reader.eventAt(task.id, at), await reader.eventAt(task.id, at + 1)))
    at++;
  return at;
}

/** A workflow's result belongs to its ending. */
async function beforeResult(reader: AgentReader, { id, workflow }: Task, revision: number): Promise<number> {
  return workflow && (await reader.eventAt(id, revision))?.type === "WorkflowReturned" ? revision - 1 : revision;
}

/** Whether two events must stay together, since nothing would append the second if a fork stopped after the first. */
function areAtomic(first: TaskEvent | undefined, second: TaskEvent | undefined): boolean {
  if (first?.type === "AnswerChecked") return first.data.reviewer === null;
  return second?.type === "StageCompleted" || (first?.type === "VerificationFailed" && second?.type === "StageFailed");
}

export async function createFork(deps: StarterDeps, actor: Actor, id: string, request: ForkRequest): Promise<Task> {
  const { reader, versions, log, dispatcher } = deps;
  const { taskId, tools, message, result, note, kept, outcomesAreKnown = false, retry } = request;
  const latest = await reader.require(taskId);
  const at = await forkPoint(deps, latest, request.revision);
  const edit = editOf(await reader.eventAt(taskId, request.revision), message, result);
  const revision = edit ? request.revision - 1 : at;
  const [parent, event] = [await reader.find(taskId, revision), await reader.eventAt(taskId, revision)];
  if (!parent || !event) throw noSuchTask(taskId);

  const deployed =
    request.agent === undefined ? undefined : requireAgent(deps.deployment(), request.agent, parent.priority);
  const version = deployed ? await versions.register(deployed) : request.agentVersion;
  const replacement = version === undefined ? undefined : { version, definition: await versions.require(version) };
  const agent = await versions.get(parent.agentVersion);
  if (tools !== "LIVE") requireToolsKnown(replacement?.definition ?? agent, deps.deployment());
  const variation = variationOf(deps.deployment(), replacement?.definition ?? agent, request);
  const options = {
    id,
    tools,
    hash: event.hash,
    recordedUpTo: latest.revision,
    agent,
    replacement,
    variation,
    note,
    outcomesAreKnown,
    retry,
    goal: request.revision === 0 ? message : undefined,
  };
  const moment = { now: deps.clock.now(), actor };
  const begun = decide(parent, () => [forkTask(parent, options, moment)], moment, log.redacted);
  const events: (TaskEvent & { cause?: string })[] = begun.events.map((first) => ({ ...first, cause: event.id }));
  let { task } = begun;
  for (const command of [
    ...(edit ? [edit] : []),
    closeAnsweredQuestions(parent),
    ...(await outcomesOf(reader, parent, kept ?? [])),
    ...(request.lastCommand ? [await request.lastCommand(task)] : []),
  ]) {
    const decision = decide(task, command, moment, log.redacted);
    task = decision.task;
    events.push(...decision.events);
  }
  const created = await dispatcher.create({ task, events }, { id: event.id, revision, hash: event.hash });
  if (created) return created;

  const fork = await reader.require(id);
  // A repeated request must match in everything but `recordedUpTo`, since the parent may have gone on since.
  const input = (each: TaskEvent | undefined) => each && [each.type, { ...each.data, recordedUpTo: 0 }, each.content];
  const stored = await Promise.all(events.map((each) => reader.eventAt(id, each.revision)));
  if (sameJson(stored.map(input), events.map(input))) return fork;
  throw new PerdureError("CONFLICT", `That idempotency key made the fork ${id} with other input. Use a new key.`);
}

async function outcomesOf(reader: AgentReader, parent: Task, kept: TaskCall[]): Promise<Command[]> {
  const commands: Command[] = [];
  for (const call of kept) {
    const own = parent.calls.find((each) => each.id === call.id && isOpen(each));
    if (!own) continue;
    const ending = await reader.endingOf(parent.id, call);
    const returned = { result: ending?.value ?? null, attachments: ending?.ok ? ending.attachments : undefined };
    const given = await recordedArguments(reader, parent.id, call, own);
    commands.push(
      supplyOutcome(call.id, { how: "recorded", source: call.id, ...given }, { kind: "succeeded", ...returned }),
    );
  }
  return commands;
}

function editOf(
  event: TaskEvent | undefined,
  message: string | undefined,
  result: Json | undefined,
): Command | undefined {
  if (message?.trim() === "") throw badInput("The message is empty.");
  if (result === undefined && (message === undefined || event?.revision === 0)) return undefined;
  if (result === undefined && message !== undefined && event?.type === "MessageReceived")
    return sendMessage(message, recordedKey(event.revision), { attachments: keptAfterEdit(event) });
  if (message === undefined && result !== undefined && event && isCallEvent(event) && OUTCOMES.includes(event.type)) {
    return supplyOutcome(event.data.call, { how: "edited", source: event.data.call }, { kind: "succeeded", result });
  }
  if (message === undefined && event?.type === "StepRecorded")
    return recordStep(null, event.data, { name: event.content?.name ?? "", result }, { how: "edited", at: event.at });
  throw badInput(
    `Revision ${event?.revision} is ${event?.type}. A message replaces the goal or a MessageReceived, and a result replaces the outcome of a call or a step.`,
  );
}

const OUTCOMES: string[] = [
  "ToolCallSucceeded",
  "ToolCallFailed",
  "ToolCallRejected",
  "ToolCallDenied",
  "ToolCallResolved",
  "ToolCallReplayed",
  "WaitAnswered",
];
