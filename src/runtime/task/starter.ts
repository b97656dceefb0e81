import { randomUUID } from "node:crypto";
import type { Actor } from "../../domain/actor.ts";
import { asUuid } from "../../domain/digest.ts";
import { PerdureError } from "../../domain/errors.ts";
import { type Json, sameJson } from "../../domain/json.ts";
import type { Place } from "../../domain/log/envelope.ts";
import { nameFor, type Owned, type Owner, ownedLike, ownerRefOf } from "../../domain/log/owner.ts";
import { taskStream } from "../../domain/log/streams.ts";
import type { EventOf, TaskEvent } from "../../domain/task/events.ts";
import type { Start } from "../../domain/task/lifecycle/commands.ts";
import { startTask } from "../../domain/task/lifecycle/commands.ts";
import type { Priority } from "../../domain/task/lifecycle/events.ts";
import { initialState, type Task } from "../../domain/task/task.ts";
import type { Instant } from "../../domain/time.ts";
import { requireToolsKnown } from "../agent/awaited-tools.ts";
import type { AgentVersions } from "../agent/versions.ts";
import type { Deployment } from "../deployment.ts";
import { requireAgent } from "../deployment.ts";
import type { Limits } from "../limits.ts";
import type { EventLog } from "../log/event-log.ts";
import type { Keyring, Subject } from "../log/keyring.ts";
import { sharedName } from "../log/subjects.ts";
import type { VariationRequest } from "../replay/forker.ts";
import { variationOf } from "../replay/forker.ts";
import { actorFor, type Caller } from "./caller.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { TaskReader } from "./reader.ts";

export interface StartRequest {
  agent: string;
  goal: string;
  subject: string | null;
  context: Json;
  conversation: boolean;
  priority: Priority;
  idempotencyKey: string | null;
  /** Set for a task that is simulated from its start. */
  rehearsal?: VariationRequest | undefined;
}

export interface StarterParts {
  log: EventLog;
  dispatcher: Dispatcher;
  reader: TaskReader;
  keyring: Keyring;
  versions: AgentVersions;
  deployment: () => Deployment;
  limits: Limits;
  now: () => Instant;
}

/** An idempotency key belongs to its sender and its owner, so nobody can probe or block another's. */
export function idempotencyName(caller: Caller, owner: Owner | null, key: string): string {
  return nameFor(owner, ...idempotencyParts(caller, owner, key));
}

function idempotencyParts(caller: Caller, owner: Owner | null, key: string): (string | null)[] {
  const { id, onBehalfOf = null } = actorFor(caller, owner);
  return ["idempotency", id, onBehalfOf, key];
}

/** The id of the one task that these parts stand for. */
export async function derivedTaskId(log: EventLog, subject: Subject | null, ...parts: unknown[]): Promise<string> {
  return asUuid(
    subject ? nameFor(subject, ...parts) : await sharedName(log, (name) => taskStream(asUuid(name)), ...parts),
  );
}

/** What has no subject, and comes from nothing that has a key, gets a key of its own. */
export async function withOwner(keyring: Keyring, owned: Owned): Promise<Owned> {
  return ownerRefOf(owned) === null
    ? { subjectRef: null, keyRef: (await keyring.createOwner()).ref }
    : ownedLike(owned);
}

export async function start(parts: StarterParts, caller: Caller, request: StartRequest): Promise<Task> {
  const { agent: name, subject: subjectName, rehearsal, ...settings } = request;
  const agent = requireAgent(parts.deployment(), name, request.priority);
  if (rehearsal) requireToolsKnown(agent, parts.deployment());
  if (subjectName?.trim() === "")
    throw new PerdureError("BAD_USER_INPUT", "The subject is empty. Name one, or leave it out.");

  const subject = subjectName === null ? null : await parts.keyring.ensure(subjectName);
  const key = request.idempotencyKey;
  const id =
    key === null ? randomUUID() : await derivedTaskId(parts.log, subject, ...idempotencyParts(caller, subject, key));
  const earlier = key === null ? undefined : await parts.reader.find(id, 0);
  const started = parts.log.redacted(
    startTask(
      agent,
      {
        ...settings,
        ...(rehearsal && { mode: "simulated", variation: variationOf(parts.deployment(), agent, rehearsal) }),
        id,
        agentVersion: await parts.versions.register(agent),
        ...(await withOwner(parts.keyring, earlier ?? { subjectRef: subject?.ref ?? null })),
      },
      { now: parts.now(), actor: actorFor(caller, subject) },
    ),
  );
  const created = !earlier && (await parts.dispatcher.create({ task: initialState(started), events: [started] }));
  if (created) return created;

  if (earlier && (await parts.log.isErased(earlier)))
    throw new PerdureError(
      "CONFLICT",
      `That idempotency key started task ${id}, which has been erased. Use a new key.`,
    );
  if (!isSameStart(started, await parts.reader.eventAt(id, 0))) {
    throw new PerdureError("CONFLICT", `That idempotency key started task ${id} with other input. Use a new key.`);
  }
  return parts.reader.require(id);
}

/** Creates a task that the event at `source` asked for, unless it is there already. */
export async function startWoken(
  parts: StarterParts,
  start: Omit<Start, "idempotencyKey">,
  actor: Actor,
  source: Place,
): Promise<void> {
  if (await parts.reader.find(start.id, 0)) return;
  const agent = await parts.versions.get(start.agentVersion);
  const settings = { ...start, ...(await withOwner(parts.keyring, start)), idempotencyKey: null };
  const [cause] = await parts.log.store.read(source.stream, source.revision, 1);
  const started = parts.log.redacted(startTask(agent, settings, { now: parts.now(), actor }));
  await parts.dispatcher.create({ task: initialState(started), events: [{ ...started, cause: cause?.id }] });
}

function isSameStart(wanted: EventOf<"TaskStarted">, existing: TaskEvent | undefined): boolean {
  const input = ({ data, content }: EventOf<"TaskStarted">) => [
    data.agent,
    data.conversation,
    data.priority,
    data.mode,
    data.variation,
    content,
  ];
  return existing?.type === "TaskStarted" && sameJson(input(wanted), input(existing));
}
