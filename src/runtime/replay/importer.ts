import { misuse } from "../../domain/agent/builtin.ts";
import { PerdureError } from "../../domain/errors.ts";
import { canonicalJson } from "../../domain/json.ts";
import { chunksOf } from "../../domain/lists.ts";
import { importedAgent, importedEvents } from "../../domain/replay/import.ts";
import type { Transcript } from "../../domain/replay/transcript.ts";
import type { Task } from "../../domain/task/task.ts";
import { evolve } from "../../domain/task/task.ts";
import { COMMAND_PATIENCE_MS } from "../async/outages.ts";
import { WrongRevisionError } from "../log/event-store.ts";
import type { Caller } from "../task/caller.ts";
import { actorFor } from "../task/caller.ts";
import type { TaskRepository } from "../task/repository.ts";
import type { StarterParts } from "../task/starter.ts";
import { derivedTaskId, withOwner } from "../task/starter.ts";

const EVENTS_FOR_AN_APPEND = 300;

/** A task's id comes from its transcript, so importing again adds nothing, and finishes an import that was cut off. */
export async function importTranscript(
  parts: StarterParts & { tasks: TaskRepository },
  caller: Caller,
  name: string,
  transcript: Transcript,
): Promise<Task> {
  const { deployment, versions, keyring, tasks, log } = parts;
  const { agents, modelSettings } = deployment();
  const models = agents.get(name)?.models ?? modelSettings.get("default") ?? [...modelSettings.values()][0];
  if (!models) throw misuse("The config has no model, which forks of an imported task would need.");
  const subject = transcript.subject === null ? null : await keyring.ensure(transcript.subject);
  const id = await derivedTaskId(log, subject, "import", name, JSON.parse(canonicalJson(transcript)));
  return tasks.inTurn(id, async () => {
    let { task, tip = null } = (await tasks.load(id)) ?? {};
    if (task?.life.ending) return task;
    const agentVersion =
      task?.agentVersion ?? (await versions.register(importedAgent(name, transcript, models, agents.get(name))));
    const moment = { now: task?.createdAt ?? parts.now(), actor: actorFor(caller, subject) };
    const all = importedEvents(
      transcript,
      await versions.get(agentVersion),
      { id, agentVersion, ...(await withOwner(keyring, task ?? { subjectRef: subject?.ref ?? null })) },
      moment,
      log.redacted,
    );
    for (const events of chunksOf(all.slice((tip?.revision ?? -1) + 1), EVENTS_FOR_AN_APPEND)) {
      task = events.reduce<Task | undefined>(evolve, task);
      if (task) tip = (await tasks.save(tip, { task, events }, COMMAND_PATIENCE_MS).catch(asConflict)).at(-1) ?? null;
    }
    return parts.reader.require(id);
  });
}

function asConflict(error: unknown): never {
  throw error instanceof WrongRevisionError
    ? new PerdureError("CONFLICT", "The same transcript is being imported elsewhere. Run this again.")
    : error;
}
