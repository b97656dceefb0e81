import { badInput, PerdureError } from "../../domain/core/errors.ts";
import { canonicalJson } from "../../domain/core/json.ts";
import { importedAgent, importedEvents } from "../../domain/forks/import.ts";
import type { Transcript } from "../../domain/forks/transcript.ts";
import { filesIn } from "../../domain/forks/transcript.ts";
import type { TranscriptFile } from "../../domain/forks/transcript-messages.ts";
import type { Attachment } from "../../domain/task/attachments.ts";
import type { Task } from "../../domain/task/task.ts";
import { derivedTaskId, type StarterDeps, unusedTaskId, withOwner } from "../agent/starter.ts";
import type { Attachments, Holder } from "../attachments/attachments.ts";
import { WrongRevisionError } from "../log/event-store.ts";
import { saveInBatches } from "../task/batches.ts";
import { actorFor, type Caller } from "../task/caller.ts";
import type { TaskRepository } from "../task/repository.ts";

/** A task's id comes from its transcript, so importing again adds nothing, and finishes an import that was cut off. */
export async function importTranscript(
  deps: StarterDeps & { tasks: TaskRepository },
  caller: Caller,
  name: string,
  transcript: Transcript,
): Promise<Task> {
  const { deployment, versions, keyring, tasks, log } = deps;
  const { features } = log.domain;
  const { agents, modelSettings } = deployment();
  const own = agents.get(name)?.models;
  const models = (own?.length ? own : undefined) ?? modelSettings.get("default") ?? [...modelSettings.values()][0];
  if (!models) throw badInput("The config has no model, which forks of an imported task would need.");
  const subject = transcript.subject === null ? null : await keyring.ensure(transcript.subject);
  const derived = await derivedTaskId(log, subject, "import", name, JSON.parse(canonicalJson(transcript)));
  const id = await unusedTaskId(log, derived);
  return tasks.exclusively(id, async () => {
    const folded = await tasks.load(id);
    const task = folded?.task;
    if (task?.lifecycle.ending) return task;
    const agentVersion =
      task?.agentVersion ??
      (await versions.register(importedAgent(features, name, outlineOf(transcript), models, agents.get(name))));
    const moment = { now: task?.createdAt ?? deps.clock.now(), actor: actorFor(caller, subject) };
    const owned = await withOwner(keyring, task ?? { subjectRef: subject?.ref ?? null });
    const holder = { ...owned, id, agent: name };
    const files = await storedFiles(deps.attachments, holder, transcript);
    const all = importedEvents(
      features,
      transcript,
      await versions.get(agentVersion),
      { id, agentVersion, ...owned, files },
      moment,
      log.redacted,
    );
    await saveInBatches(tasks, folded, all.slice((folded?.head.revision ?? -1) + 1)).catch(asConflict);
    await deps.attachments.confirm(
      holder,
      [...files.values()].filter((each) => typeof each !== "string"),
    );
    return deps.reader.require(id);
  });
}

function outlineOf({ steps, tools }: Transcript) {
  return { steps: steps.length, toolNames: [...tools, ...steps.flatMap(({ calls }) => calls)].map(({ name }) => name) };
}

/** Gives each file's attachment, or why it could not be kept. */
async function storedFiles(attachments: Attachments, task: Holder, transcript: Transcript) {
  const files = new Map<TranscriptFile, Attachment | string>();
  const reason = (error: unknown) =>
    error instanceof PerdureError && ["BAD_USER_INPUT", "LIMIT_EXCEEDED"].includes(error.code)
      ? error.message
      : Promise.reject(error);
  const found = filesIn(transcript);
  for (const from of ["user", "tool"] as const) {
    for (const file of found[from]) {
      const given = { ...file, bytes: Buffer.from(file.data, "base64") };
      files.set(file, await attachments.keepImported(task, given, from).catch(reason));
    }
  }
  return files;
}

function asConflict(error: unknown): never {
  throw error instanceof WrongRevisionError
    ? new PerdureError("CONFLICT", "The same transcript is being imported elsewhere. Run this again.")
    : error;
}
