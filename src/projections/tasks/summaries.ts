import { decryptText, encryptText, type Owner, ownerRefOf } from "../../domain/log/owner.ts";
import { summarize, type TaskSummary } from "../../domain/summary/task-summary.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Log } from "../../runtime/log/log.ts";
import { noSuchTask } from "../../runtime/task/folding.ts";
import type { Sources } from "../engine/rebuild.ts";

/** A task's summary as its row holds it: what quotes content is apart from the rest, and encrypted. */
export interface StoredSummary {
  summary: Omit<TaskSummary, "stateBar" | "error"> & { erased: boolean };
  /** Null between the destruction of the owner's key and the task's `TaskErased`. */
  text: Buffer | null;
}

/** The state bar of an erased task quotes nothing, and its owner has no key left. */
function keyHolder({ keyring }: Log, summary: StoredSummary["summary"]): Promise<Owner | undefined> {
  return keyring.byRef((summary.erased ? null : ownerRefOf(summary)) ?? keyring.deployment.ref);
}

export async function storedSummary(log: Log, task: Task): Promise<StoredSummary> {
  const { stateBar, error, ...rest } = summarize(task);
  const summary = { ...rest, erased: task.lifecycle.erased };
  const owner = await keyHolder(log, summary);
  return { summary, text: owner ? encryptText(owner, task.id, JSON.stringify({ stateBar, error })) : null };
}

/** A row that does not decrypt is answered from the task's stream, which says whether that is erasure or damage. */
export async function openSummary(
  { log, tasks }: Pick<Sources, "log" | "tasks">,
  { summary, text }: StoredSummary,
): Promise<TaskSummary> {
  const owner = await keyHolder(log, summary);
  const quoted = owner && text && decryptText(owner, summary.id, text);
  if (quoted) return { ...summary, ...JSON.parse(quoted) };
  const folded = await tasks.load(summary.id, summary.revision, true);
  if (!folded) throw noSuchTask(summary.id);
  return summarize(folded.task);
}
