import { randomUUID } from "node:crypto";
import { mayBeListed } from "../../domain/agent/account-tools.ts";
import type { AgentDefinition } from "../../domain/agent/definition.ts";
import { type AgentStart, startAgentTask } from "../../domain/agent/start.ts";
import type { Variation } from "../../domain/agent/variation.ts";
import type { Actor } from "../../domain/core/actor.ts";
import { asUuid, sha256 } from "../../domain/core/digest.ts";
import { badInput, PerdureError } from "../../domain/core/errors.ts";
import { asObject, type Json, sameJson } from "../../domain/core/json.ts";
import { singleLine } from "../../domain/core/text.ts";
import type { EventRef } from "../../domain/log/envelope.ts";
import { nameFor, type Owned, ownerRefOf, ownershipOf } from "../../domain/log/owner.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { withoutFileIds } from "../../domain/task/attachments.ts";
import { withDefaultsFrom } from "../../domain/task/call-input.ts";
import type { EventOf, Priority, TaskEvent } from "../../domain/task/events.ts";
import { initialState, type Task } from "../../domain/task/task.ts";
import type { Attachments } from "../attachments/attachments.ts";
import type { Clock } from "../core/clock.ts";
import type { Limits } from "../core/limits.ts";
import { START } from "../log/event-store.ts";
import type { Keyring, Subject } from "../log/keyring.ts";
import type { Log } from "../log/log.ts";
import { sharedName } from "../log/owners.ts";
import { actorFor, type Caller, idempotencyParts } from "../task/caller.ts";
import type { Dispatcher } from "../task/dispatcher.ts";
import type { Deployment } from "../tools/deployment.ts";
import { requireToolsKnown } from "./awaited-tools.ts";
import { requireAgent } from "./deployment.ts";
import { checkInput } from "./input.ts";
import type { AgentReader } from "./reader.ts";
import type { AgentVersions } from "./versions.ts";

export interface StartRequest {
  agent: string;
  goal: string;
  input?: Json | undefined;
  /** The ids of uploaded files. */
  attachments?: readonly string[] | undefined;
  subject: string | null;
  context: Json;
  /** By default, only an agent's thread is a conversation. */
  conversation: boolean | undefined;
  /** The caller's name for the task. With it, `idempotencyKey` names only this message. */
  thread?: string | undefined;
  priority: Priority;
  idempotencyKey: string | null;
  /** Set to start the task as a dry run, with simulated tools. */
  dryRun?: VariationRequest | undefined;
}

export interface StarterDeps {
  log: Log;
  dispatcher: Dispatcher;
  reader: AgentReader;
  keyring: Keyring;
  versions: AgentVersions;
  attachments: Attachments;
  deployment: () => Deployment;
  limits: Limits;
  clock: Clock;
}

const UUID_CHARS = 36;

/** Derives a task's id from these parts, so that the same parts always name the same task. */
export async function derivedTaskId(log: Log, subject: Subject | null, ...parts: unknown[]): Promise<string> {
  return asUuid(
    subject ? nameFor(subject, ...parts) : await sharedName(log, (name) => taskStream(asUuid(name)), ...parts),
  );
}

/**
 * The id itself, or one that derives from it if its task has been disposed of. Follow-ups, memories and other systems may
 * still know the old task's calls by their ids, and would take the new task's for repeats.
 */
export async function unusedTaskId(log: Log, id: string): Promise<string> {
  const isUsedUp = (await log.retirementOf(taskStream(id)))?.isDisposed;
  return isUsedUp ? unusedTaskId(log, id.slice(0, -UUID_CHARS) + asUuid(sha256(id))) : id;
}

/** Gives a task or delivery an encryption key of its own, unless it has a subject or inherits a key. */
export async function withOwner(keyring: Keyring, owned: Owned): Promise<Owned> {
  return ownerRefOf(owned) === null
    ? { subjectRef: null, keyRef: (await keyring.createOwner()).ref }
    : ownershipOf(owned);
}

async function keyedTaskId(log: Log, caller: Caller, subject: Subject | null, key: string, ...within: string[]) {
  return unusedTaskId(log, await derivedTaskId(log, subject, ...idempotencyParts(caller, subject, key), ...within));
}

/** A thread belongs to its caller, as an idempotency key does. */
export async function threadTaskId(log: Log, caller: Caller, subject: Subject | null, agent: string, thread: string) {
  if (thread === "") throw badInput("The thread's name is empty.");
  return keyedTaskId(log, caller, subject, thread, agent);
}

/** If the request's thread has begun with another message, it gives what `orSend` gives for that task. */
export async function start(
  deps: StarterDeps,
  caller: Caller,
  request: StartRequest,
  orSend: (id: string) => Promise<Task>,
): Promise<Task> {
  const { agent: name, subject: subjectName, dryRun, attachments: ids = [], thread, ...settings } = request;
  const agent = requireAgent(deps.deployment(), name, request.priority);
  if (dryRun) requireToolsKnown(agent, deps.deployment());
  if (subjectName?.trim() === "") throw badInput("The subject is empty. Name one, or leave it out.");

  const subject = subjectName === null ? null : await deps.keyring.ensure(subjectName);
  const key = request.idempotencyKey;
  const named =
    thread !== undefined
      ? await threadTaskId(deps.log, caller, subject, name, thread)
      : key !== null && (await keyedTaskId(deps.log, caller, subject, key));
  const id = named || randomUUID();
  const earlier = named ? await deps.reader.find(id, 0) : undefined;
  const isLaterMessage = async () => thread !== undefined && !(await beganWith(deps, id, key));
  if (earlier && (await isLaterMessage())) return orSend(id);
  const checked = agent.workflow && (await workflowInput(deps, request, earlier));
  const { attachments, hold } = await deps.attachments.attaching(ids, earlier ?? { subjectRef: subject?.ref ?? null });
  const started = deps.log.redacted(
    startAgentTask(
      deps.log.domain.features,
      agent,
      {
        ...settings,
        ...checked,
        conversation: request.conversation ?? thread !== undefined,
        attachments,
        ...(dryRun && { mode: "simulated", variation: variationOf(deps.deployment(), agent, dryRun) }),
        id,
        agentVersion: await deps.versions.register(agent),
        ...(await withOwner(deps.keyring, earlier ?? { subjectRef: subject?.ref ?? null })),
      },
      { now: deps.clock.now(), actor: actorFor(caller, subject) },
    ),
  );
  const held = earlier || ids.length === 0 ? undefined : await hold({ ...started.data, id });
  const created =
    !earlier &&
    (await deps.dispatcher.create({ task: initialState(deps.log.domain.features, started), events: [started] }));
  if (created) {
    await held?.keep();
    return created;
  }
  await held?.yieldTo(await deps.reader.require(id));
  if (!earlier && (await isLaterMessage())) return orSend(id);

  if (earlier && (await deps.log.isErased(earlier)))
    throw new PerdureError(
      "CONFLICT",
      `That idempotency key started task ${id}, which has been erased. Use a new key.`,
    );
  if (!isSameStart(started, await deps.reader.eventAt(id, 0))) {
    throw new PerdureError("CONFLICT", `That idempotency key started task ${id} with other input. Use a new key.`);
  }
  return deps.reader.require(id);
}

async function beganWith({ reader, log }: StarterDeps, id: string, idempotencyKey: string | null): Promise<boolean> {
  const { content } = log.redacted({ type: "TaskStarted", content: { idempotencyKey } });
  const first = asObject((await reader.eventAt(id, 0))?.content);
  return idempotencyKey !== null && first.idempotencyKey === content.idempotencyKey;
}

async function workflowInput(deps: StarterDeps, request: StartRequest, earlier: Task | undefined) {
  const { agent, goal, input, conversation, attachments = [] } = request;
  if (conversation) throw badInput(`${agent} is a workflow, which cannot hold a conversation.`);
  if (attachments.length > 0) throw badInput(`${agent} is a workflow, which takes no files.`);
  const check = (given: Json | undefined) => checkInput(deps.deployment(), agent, { goal, input: given }, deps.clock);
  // A start that gives nothing at all has an input with no fields.
  const given = goal.trim() === "" && input === undefined ? {} : input;
  const checked = await check(given);
  if ("problem" in checked) throw badInput(checked.problem);
  // A default such as a new id would make a repeated start differ from the first.
  const first = earlier && asObject((await deps.reader.eventAt(earlier.id, 0))?.content).input;
  const again = first && given !== undefined ? await check(given) : checked;
  const isRandom = first && given !== undefined && !sameJson(again, checked);
  const repeated = isRandom ? await check(withDefaultsFrom(given, first)) : checked;
  return { input: "input" in repeated ? repeated.input : checked.input, isChecked: true };
}

/** Whether a task ran after that event and has been archived or disposed of since. */
export async function hasRetiredSince(log: Log, taskId: string, source: EventRef): Promise<boolean> {
  const retirement = await log.retirementOf(taskStream(taskId));
  return !!retirement && retirement.position > ((await log.find(source.stream, source.revision))?.position ?? START);
}

/** Creates a task that the event at `source` asked for, unless that has been done already. */
export async function startFromEvent(
  deps: StarterDeps,
  start: Omit<AgentStart, "idempotencyKey">,
  actor: Actor,
  source: EventRef,
): Promise<void> {
  if ((await hasRetiredSince(deps.log, start.id, source)) || (await deps.reader.find(start.id, 0))) return;
  const agent = await deps.versions.get(start.agentVersion);
  const settings = { ...start, ...(await withOwner(deps.keyring, start)), idempotencyKey: null };
  const cause = await deps.log.find(source.stream, source.revision);
  const started = deps.log.redacted(
    startAgentTask(deps.log.domain.features, agent, settings, { now: deps.clock.now(), actor }),
  );
  await deps.dispatcher.create({
    task: initialState(deps.log.domain.features, started),
    events: [{ ...started, cause: cause?.id }],
  });
}

function isSameStart(wanted: EventOf<"TaskStarted">, existing: TaskEvent | undefined): boolean {
  const input = ({ data, content }: EventOf<"TaskStarted">) => [
    data.agent,
    data.conversation,
    data.priority,
    data.mode,
    data.variation,
    withoutFileIds(content),
  ];
  return existing?.type === "TaskStarted" && sameJson(input(wanted), input(existing));
}

export interface VariationRequest {
  instructions?: string;
  model?: string;
  toolNames?: string[];
}

export function variationOf(
  { modelSettings }: Deployment,
  agent: AgentDefinition,
  { instructions, model, toolNames }: VariationRequest,
): Variation {
  const models =
    model === undefined
      ? undefined
      : (modelSettings.get(model) ?? [...modelSettings.values()].find(([first]) => first?.model === model));
  if (model !== undefined && !models)
    throw badInput(
      `There is no model "${singleLine(model, 80)}". The models are: ${[...modelSettings.keys()].join(", ")}.`,
    );
  const stray = toolNames?.find((name) => !agent.tools.some((tool) => tool.name === name) && !mayBeListed(agent, name));
  if (stray !== undefined) throw badInput(`The agent has no tool "${singleLine(stray, 80)}".`);
  if (instructions !== undefined && agent.workflow)
    throw badInput(`${agent.name} is a workflow, which has no instructions.`);
  if (instructions?.trim() === "") throw badInput("The instructions are empty.");
  return { instructions, models, toolNames };
}
