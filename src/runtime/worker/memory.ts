import { taskActor } from "../../domain/actor.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { briefingAt } from "../../domain/prompt/render.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import { episodeText, recordExtraction, recordMemoriesLeft, recordRecall } from "../../domain/task/memory/commands.ts";
import type { Action } from "../../domain/task/policy.ts";
import type { Task } from "../../domain/task/task.ts";
import { asText, cutToBytes } from "../../domain/text.ts";
import type { Instant } from "../../domain/time.ts";
import { ownerFor } from "../memory/access.ts";
import { commission, harvest } from "../memory/commissions.ts";
import { memoryFilterOf } from "../memory/tools.ts";
import { planChore } from "./chores.ts";
import type { RunParts, WorkerParts } from "./parts.ts";
import type { Turn } from "./turn.ts";

const textIn = (event: TaskEvent | undefined): string =>
  Object(event?.content).goal ?? Object(event?.content).text ?? "";

/** Logs what the next request is to hold from memory. */
export async function planRecall(turn: Turn, { memories, deployment }: WorkerParts, now: Instant): Promise<void> {
  const { task, eventAt } = turn;
  if (!task.memory?.stale || task.memory.tokens === 0) return;
  const { queryRevision, tokens } = task.memory;
  const briefing = briefingAt(eventAt).map(({ value }) => asText(value));
  const texts = [textIn(eventAt(queryRevision)), textIn(eventAt(0)), ...briefing];
  const query = [...new Set(texts)].map((text) => cutToBytes(text, 1000)).join("\n");
  const { retrieved, shown, overtaken } = await memories.forPrompt(
    query,
    memoryFilterOf(task, deployment(), now),
    tokens,
  );
  turn.apply(recordRecall("prompt", retrieved, shown, overtaken));
}

export function planMemoriesLeft(turn: Turn, action: Action, parts: RunParts): void {
  const { task, eventAt } = turn;
  planChore(turn, action, parts.logger, async (_abort, report) => {
    const subject = await parts.log.subjectOf(task);
    if (task.subjectRef !== null && !subject) return report(recordMemoriesLeft([]));
    if (task.memory?.leaves === "answer") return report(recordMemoriesLeft(await harvest(parts, task)));
    if (await touchesForgotten(task, parts)) return report(recordMemoriesLeft([]));
    const stored = await parts.memories.store.remember([
      {
        kind: "EPISODE",
        text: episodeText(task, textIn(eventAt(0)), await parts.reader.answer(task)),
        owner: ownerFor(parts.deployment(), task.agent, null),
        subject,
        actor: taskActor(task.id),
        token: task.id,
        occurredAt: task.createdAt,
        source: { stream: taskStream(task.id), revision: task.revision },
      },
    ]);
    report(recordMemoriesLeft(stored.map(({ id }) => id)));
  });
}

/** Such a task leaves no episode, which would tell again what was forgotten. */
async function touchesForgotten(task: Task, { reader, memories: { index } }: RunParts): Promise<boolean> {
  const shown = new Set<string>();
  for await (const event of reader.timeline.ofTypes(task, ["MemoriesRecalled"])) {
    for (const id of event.type === "MemoriesRecalled" ? event.data.shown : []) shown.add(id);
  }
  await index.reachHead();
  return task.budget.started.has("forget") || index.anyForgotten([...shown], taskStream(task.id));
}

/** The model is given what the user wrote, and nothing that came from memory, a tool or itself. */
export function planExtraction(turn: Turn, action: Action, parts: RunParts): void {
  const { task } = turn;
  const unread = task.memory?.unread ?? [];
  const stream = taskStream(task.id);
  planChore(turn, action, parts.logger, async (_abort, report) => {
    const events = await Promise.all(unread.map((revision) => parts.reader.eventAt(task.id, revision)));
    const items = events.flatMap((event) =>
      event?.content ? [{ text: textIn(event), at: event.at, source: { stream, revision: event.revision } }] : [],
    );
    const scope = { owner: ownerFor(parts.deployment(), task.agent, null), subjectRef: task.subjectRef };
    const upTo = unread.at(-1) ?? 0;
    const id = await commission(parts, {
      agent: task.agent,
      goal: "extract",
      scope,
      items,
      replaces: [],
      asker: { stream, revision: upTo },
    });
    report(recordExtraction(id ?? "", upTo));
  });
}
