import type { AgentDefinition } from "../../domain/agent/definition.ts";
import { briefingMaxBytes } from "../../domain/agent/prompt/opening.ts";
import { taskActor } from "../../domain/core/actor.ts";
import { asUuid, sha256 } from "../../domain/core/digest.ts";
import { asObject } from "../../domain/core/json.ts";
import { batchesOf } from "../../domain/core/lists.ts";
import { splitText } from "../../domain/core/text.ts";
import { type Instant, isoTime } from "../../domain/core/time.ts";
import type { EventRef } from "../../domain/log/envelope.ts";
import type { Owned } from "../../domain/log/owner.ts";
import { taskIdOf, taskStream } from "../../domain/log/streams.ts";
import type { MemoryScope } from "../../domain/memory/events.ts";
import {
  HELPER_GOALS,
  type HelperContext,
  helperAnswerSchema,
  helperContextSchema,
} from "../../domain/memory/helpers.ts";
import { LATEST, memoryId } from "../../domain/memory/slot.ts";
import { kindNamed } from "../../domain/memory/tools.ts";
import type { Task } from "../../domain/task/task.ts";
import { type StarterDeps, startFromEvent } from "../agent/starter.ts";
import type { Limits } from "../core/limits.ts";
import { livingOwner } from "../log/owners.ts";
import type { Memories } from "./memories.ts";
import { ownerFieldsOf } from "./store.ts";
import { withKey } from "./tools.ts";

export interface Item {
  text: string;
  source: EventRef;
  at: Instant;
}

interface HelperWork {
  agent: string;
  goal: keyof typeof HELPER_GOALS;
  /** An extraction is encrypted under the key of the task that requests it. */
  scope: MemoryScope & Owned;
  items: Item[];
  /** The event of the task or consolidation that requests the work. */
  requestedBy: EventRef;
}

export type HelperTaskDeps = StarterDeps & { memories: Memories; limits: Limits };

const KNOWN_KEYS_MAX = 100;
/** An answer holds 50 memories, so one task is given only so much to find them in. */
const TASK_MAX_BYTES = 32 * 1024;
/** The bytes reserved for an item's label and tags. */
const FRAME_BYTES = 100;

/**
 * Starts the helper tasks for these items, unless they exist. A helper has no tool to read what its prompt leaves out,
 * so the items are spread over as many tasks as it takes to show each in full.
 */
export async function startHelperTasks(
  deps: HelperTaskDeps,
  work: HelperWork,
): Promise<{ task: string; items: Item[] }[]> {
  const helper = deps.deployment().code.get(work.agent)?.memory?.helper;
  if (!helper) return [];
  const room = Math.min(briefingMaxBytes(helper.models[0]), TASK_MAX_BYTES);
  const pieceBytes = Math.min(room, deps.limits.toolResultShownBytes);
  const pieces = work.items.flatMap((item) => splitText(item.text, pieceBytes).map((text) => ({ ...item, text })));
  const started = [];
  for (const [index, items] of batchesOf(pieces, ({ text }) => Buffer.byteLength(text) + FRAME_BYTES, room).entries()) {
    const named = [work.goal, work.scope.owner, items.map(({ source }) => source), ...(index > 0 ? [index] : [])];
    const task = asUuid(sha256(JSON.stringify(named)));
    await startHelper(deps, task, helper, { ...work, items });
    started.push({ task, items });
  }
  return started;
}

async function startHelper(
  deps: HelperTaskDeps,
  id: string,
  helper: AgentDefinition,
  { goal, scope: { owner, subjectRef, keyRef }, items, requestedBy }: HelperWork,
): Promise<void> {
  const { memories, versions } = deps;
  // The helper is shown only the keys, since a model that is shown memories stores them again.
  const known = await memories.recall(
    "",
    { owners: [owner], subjectRef, at: LATEST, kinds: ["FACT", "PREFERENCE"] },
    KNOWN_KEYS_MAX,
  );
  const keys = known.flatMap(({ memory: { key } }) => (key === null || key.startsWith("note-") ? [] : [key]));
  const keysLabel = `The known keys${known.length < KNOWN_KEYS_MAX ? "" : ` of the ${KNOWN_KEYS_MAX} most important memories`}`;
  const briefing = [
    ...items.map(({ text, at }, index) => ({
      label: `Item ${index + 1}, of ${isoTime(at).slice(0, 10)}`,
      value: text,
    })),
    ...(keys.length > 0 && goal !== "compress" ? [{ label: keysLabel, value: keys }] : []),
  ];
  const replaces = goal === "compress" ? memoriesAmong(items) : [];
  const context = {
    owner,
    sources: items.map(({ source, at }) => ({ ...source, at })),
    replaces,
  } satisfies HelperContext;
  const start = {
    id,
    agentVersion: await versions.register(helper),
    subjectRef,
    keyRef,
    goal: HELPER_GOALS[goal],
    briefing,
    context,
  };
  const origin = { trigger: null, stream: requestedBy.stream, chain: [] };
  await startFromEvent(
    deps,
    { ...start, origin, conversation: false, priority: goal === "extract" ? "NORMAL" : "LOW" },
    { id: "perdure:memory" },
    requestedBy,
  );
}

/** The ids of the memories that these items are the texts of. */
export function memoriesAmong(items: Item[]): string[] {
  return [...new Set(items.map(({ source }) => memoryId(source.stream, source.revision)))];
}

/**
 * When the task last called `forget`, from that revision on, or last had a fact of its own forgotten. The user's
 * messages up to then may state what was forgotten, so nothing is extracted from them.
 */
export async function lastForgottenAt(
  { reader, memories }: StarterDeps & { memories: Memories },
  taskId: string,
  from: number,
): Promise<Instant> {
  let last = (await memories.lineage.lastRetraction(taskStream(taskId))) ?? -Infinity;
  for await (const event of reader.timeline.ofTypes(await reader.require(taskId), ["ToolCallSucceeded"], from))
    if (event.type === "ToolCallSucceeded" && event.data.tool === "forget") last = Math.max(last, event.at);
  return last;
}

/** Stores what a helper's task answered. Gives the memories' ids. */
export async function storeHelperAnswer(deps: StarterDeps & { memories: Memories }, task: Task): Promise<string[]> {
  const { reader, log, memories } = deps;
  const work = helperContextSchema.safeParse(asObject((await reader.eventAt(task.id, 0))?.content).context).data;
  const answer =
    task.lifecycle.ending === "COMPLETED" ? helperAnswerSchema.safeParse(await reader.answer(task)).data : undefined;
  if (!work || !answer) return [];
  // What has been forgotten since the task began must not come back through it.
  const drawnFrom = work.sources
    .filter(({ stream }) => taskIdOf(stream) === undefined)
    .map(({ stream, revision }) => memoryId(stream, revision));
  const isStale = async () => (await memories.store.findAll(drawnFrom)).length < drawnFrom.length;
  const [first] = work.sources;
  const requestedBy = first && taskIdOf(first.stream);
  const forgottenAt = requestedBy ? await lastForgottenAt(deps, requestedBy, first.revision) : -Infinity;
  const [{ subject, keyOwner }, actor] = [ownerFieldsOf(await livingOwner(log, task)), taskActor(task.id)];
  const isSummary = work.replaces.length > 0;
  const writes = answer.memories.flatMap(({ item = 0, kind, ...noted }, index) => {
    const named = work.sources.length === 1 ? first : work.sources[item - 1];
    if (((named ?? first)?.at ?? Infinity) <= forgottenAt) return [];
    const { at, ...source } = named ??
      work.sources.at(-1) ?? { stream: taskStream(task.id), revision: 0, at: task.createdAt };
    const memory = withKey({ ...noted, kind: isSummary ? "EPISODE" : kindNamed(kind) });
    const cited = requestedBy ? undefined : named !== undefined && !isSummary;
    return {
      ...memory,
      owner: work.owner,
      subject,
      // A memory that is drawn from episodes is erased with those, and not with the helper task.
      keyOwner: requestedBy ? keyOwner : null,
      actor,
      source,
      cited,
      occurredAt: at,
      statedAt: at,
      token: `${task.id} ${index}`,
    };
  });
  const stored = await memories.rememberDerived(await memories.store.withoutForgotten(writes), isStale);
  if (await isStale()) return [];
  for (const id of work.replaces)
    await memories.store.archive(id, actor, stored[0] ? "compressed" : "unused", stored[0]?.id);
  return stored.map(({ id }) => id);
}
