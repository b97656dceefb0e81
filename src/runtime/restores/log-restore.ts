import type { Actor } from "../../domain/core/actor.ts";
import type { Instant } from "../../domain/core/time.ts";
import { logEvents } from "../../domain/log/events.ts";
import { RESTORES_STREAM, taskIdOf } from "../../domain/log/streams.ts";
import { cautionWaitingCalls } from "../../domain/task/call-caution.ts";
import { endsTask } from "../../domain/task/lifecycle.ts";
import type { Clock } from "../core/clock.ts";
import { Aggregates } from "../log/aggregates.ts";
import type { Log } from "../log/log.ts";
import { Dispatcher } from "../task/dispatcher.ts";
import type { TaskRepository } from "../task/repository.ts";

const ACTOR: Actor = { id: "perdure:restore" };

/** Logs that the log has been restored, and says so on the calls that are waiting for approval. Safe to do twice. */
export async function logRestore(deps: { log: Log; hotLog: Log; tasks: TaskRepository; clock: Clock }): Promise<void> {
  const { log, hotLog, tasks, clock } = deps;
  const restores = new Aggregates<typeof logEvents, { number: number; at: Instant }>(deps, {
    catalog: logEvents,
    evolve: (_before, { revision, at }) => ({ number: revision + 1, at }),
    encryptedFor: () => null,
    headersOnly: true,
  });
  const { state: restore } = await restores.execute(RESTORES_STREAM, ACTOR, () => [
    { type: "LogRestored", data: {}, content: null },
  ]);
  const dispatcher = new Dispatcher(tasks, clock);
  const issued = { command: cautionWaitingCalls({ restore }), actor: ACTOR };
  for (const id of await tasksWithCalls(hotLog))
    await log.unlessDamaged(() => dispatcher.execute(id, async () => issued));
}

/** The tasks that have assessed a call and not ended since. It reads the log, as the read models may not exist yet. None of them is archived. */
async function tasksWithCalls(log: Log): Promise<Set<string>> {
  const ids = new Set<string>();
  for await (const { stream, type } of log.allEvents()) {
    const id = taskIdOf(stream);
    if (id && type === "ToolCallAssessed") ids.add(id);
    if (id && endsTask({ type })) ids.delete(id);
  }
  return ids;
}
