import { taskActor } from "../../domain/actor.ts";
import { ownedLike, ownerRefOf } from "../../domain/log/owner.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { tokensWithin } from "../../domain/memory/selection.ts";
import { briefingAt } from "../../domain/prompt/render.ts";
import { requestMaxBytes } from "../../domain/task/context/state.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import { episodeText, recordExtraction, recordMemoriesLeft, recordRecall } from "../../domain/task/memory/commands.ts";
import { chosenModel } from "../../domain/task/model/commands.ts";
import type { Action } from "../../domain/task/policy.ts";
import { asText, cutToBytes } from "../../domain/text.ts";
import type { Instant } from "../../domain/time.ts";
import { ownerFor } from "../memory/access.ts";
import { commission, harvest, lastForgetting } from "../memory/commissions.ts";
import { placedFor } from "../memory/store.ts";
import { memoryFilterOf } from "../memory/tools.ts";
import { planChore } from "./chores.ts";
import type { RunParts, WorkerParts } from "./parts.ts";
import type { Turn } from "./turn.ts";

const textIn = (event: TaskEvent | undefined): string =>
  Object(event?.content).goal ?? Object(event?.content).text ?? "";

/** Logs what the next request is to hold from memory. */
export async function planRecall(turn: Turn, { memories, deployment }: WorkerParts, now: Instant): Promise<void> {
  const { task, eventAt } = turn;
  if (!task.memory || task.memory.tokens === 0) return;
  const { queryRevision, tokens, stale } = task.memory;
  const filter = memoryFilterOf(task, deployment(), now);
  // Someone else may have forgotten or corrected a memory since the last step.
  if (!stale && (await memories.stillHold(task.memory.shown, filter))) return;
  const briefing = briefingAt(eventAt).map(({ value }) => asText(value));
  const texts = [textIn(eventAt(queryRevision)), textIn(eventAt(0)), ...briefing];
  const query = [...new Set(texts)].map((text) => cutToBytes(text, 1000)).join("\n");
  const room = tokensWithin(tokens, requestMaxBytes(chosenModel(turn.history.agent, task), task.context));
  const { retrieved, shown, overtaken, omitted } = await memories.forPrompt(query, filter, room);
  turn.apply(recordRecall("prompt", retrieved, shown, overtaken, omitted));
}

export function planMemoriesLeft(turn: Turn, action: Action, parts: RunParts): void {
  const { task, eventAt } = turn;
  planChore(turn, action, parts.logger, async (_abort, report) => {
    const owner = await parts.log.ownerOf(task);
    if (ownerRefOf(task) !== null && !owner) return report(recordMemoriesLeft([]));
    if (task.memory?.leaves === "answer") return report(recordMemoriesLeft(await harvest(parts, task)));
    // Its episode would tell again what was forgotten.
    if (task.budget.started.has("forget")) return report(recordMemoriesLeft([]));
    // The episode holds the goal, which a fork may share with the task that it came from.
    const goalSource = task.fork && (await parts.reader.eventAt(task.id, task.goalRevision));
    const knowsForgotten = async () => {
      for (const stream of new Set([taskStream(task.id), goalSource?.stream ?? taskStream(task.id)]))
        if (await parts.memories.lineage.knowsForgotten(stream, task.subjectRef)) return true;
      return false;
    };
    const episode = {
      kind: "EPISODE" as const,
      text: episodeText(task, textIn(eventAt(0)), await parts.reader.answer(task)),
      owner: ownerFor(parts.deployment(), task.agent, null),
      ...placedFor(owner),
      actor: taskActor(task.id),
      token: task.id,
      occurredAt: task.createdAt,
      source: { stream: taskStream(task.id), revision: task.revision },
    };
    const stored = await parts.memories.rememberDerived([episode], knowsForgotten);
    report(recordMemoriesLeft(stored.map(({ id }) => id)));
  });
}

/** The model is given what the user wrote, and nothing that came from memory, a tool or itself. */
export function planExtraction(turn: Turn, action: Action, parts: RunParts): void {
  const { task } = turn;
  const unread = task.memory?.unread ?? [];
  const stream = taskStream(task.id);
  planChore(turn, action, parts.logger, async (_abort, report) => {
    const events = await Promise.all(unread.map((revision) => parts.reader.eventAt(task.id, revision)));
    const forgottenAt = await lastForgetting(parts, task.id, unread[0] ?? 0);
    const items = events.flatMap((event) =>
      event?.content && event.at > forgottenAt
        ? [{ text: textIn(event), at: event.at, source: { stream, revision: event.revision } }]
        : [],
    );
    const scope = { owner: ownerFor(parts.deployment(), task.agent, null), ...ownedLike(task) };
    const upTo = unread.at(-1) ?? 0;
    const [first] = await commission(parts, {
      agent: task.agent,
      goal: "extract",
      scope,
      items,
      asker: { stream, revision: upTo },
    });
    report(recordExtraction(first?.task ?? "", upTo));
  });
}
