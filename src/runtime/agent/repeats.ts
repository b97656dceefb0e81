import { partsOf } from "../../domain/agent/request/message.ts";
import type { Json } from "../../domain/core/json.ts";
import { publicCallId, wireId } from "../../domain/task/call-ids.ts";
import { type EventAt, parseArguments, rawArgumentsOf, writtenCall } from "../../domain/task/call-payloads.ts";
import { type Call, isOpen, sentAttempts, wasGivenUp, wasSimulated } from "../../domain/task/calls.ts";
import type { Task } from "../../domain/task/task.ts";
import { undosAmong } from "../../domain/task/undo.ts";
import type { Log } from "../log/log.ts";
import type { UnitOfWork } from "../worker/unit-of-work.ts";
import { digestsOf, type PastCalls } from "./call-history.ts";
import { historyOf } from "./history.ts";
import type { AgentReader } from "./reader.ts";

interface RepeatDeps {
  reader: AgentReader;
  log: Log;
}

interface Match {
  taskId: string;
  call: Call;
}

/**
 * Finds an earlier call with the same tool and arguments, by this task or a relative, that the model may not know of.
 * If the prompt shows the latest such call with its result, the repeat counts as deliberate.
 */
export async function findRepeated(
  unit: UnitOfWork,
  call: Call,
  input: Json,
  deps: RepeatDeps,
): Promise<string | undefined> {
  const { task, eventAt } = unit;
  const history = historyOf(unit);
  // An undo or a retry is not a new call.
  if (call.undoes !== null || sentAttempts(call) > 0) return undefined;
  const isShell = history.agent.tools.some(({ name, reach }) => name === call.tool && reach === "workspace");
  // Code knows what it has asked for, so only its relatives' calls can be news to it.
  const duplicate = task.hasLoop && duplicateInReply(unit, call, isShell);
  if (duplicate) return publicCallId(task.id, duplicate);
  if (!mayHaveUnseenCalls(unit)) return undefined;
  const own = await deps.reader.past.of(task.id);
  const matches = await matchesInFamily(task, own, call, digestsOf([rawArgumentsOf(call, eventAt), input]), deps);
  const isKnown = ({ taskId, call: earlier }: Match) => {
    if (taskId !== task.id || earlier.status !== "SUCCEEDED") return false;
    // The same command does something else on other files.
    if (isShell && unit.hooks("filesChangedAt").some((changedAt) => changedAt(task) > (earlier.outcomeRevision ?? 0)))
      return true;
    // A model whose answer failed verification tends to redo everything, so earlier calls count as forgotten.
    if (earlier.requestRevision < own.rejectedAt) return false;
    return (
      history.prompt?.entries.some(({ message }) => partsOf(message, "result")[0]?.id === wireId(earlier)) === true
    );
  };
  const newestFirst = matches.sort((a, b) => byAge(b, a));
  const known = newestFirst.find(isKnown);
  const found = newestFirst.find((match) => !known || byAge(match, known) > 0);
  return found && publicCallId(found.taskId, found.call);
}

/** Oldest first. Two steps of a task can fall in one millisecond. */
const byAge = ({ call: a }: Match, { call: b }: Match) =>
  a.requestedAt - b.requestedAt || a.requestRevision - b.requestRevision;

/**
 * Finds the same call earlier in the same reply. A shell command counts only if it comes directly before, since another
 * call may have changed the files.
 */
function duplicateInReply({ task, eventAt }: UnitOfWork, call: Call, isShell: boolean): Call | undefined {
  const digest = writtenDigest(call, eventAt);
  return task.calls.find(
    (earlier) =>
      digest !== undefined &&
      earlier.requestRevision === call.requestRevision &&
      (isShell ? earlier.index === call.index - 1 : earlier.index < call.index) &&
      earlier.tool === call.tool &&
      (isOpen(earlier) || mayHaveActed(earlier)) &&
      writtenDigest(earlier, eventAt) === digest,
  );
}

/** Each call of a reply is compared with all before it, so its digest is cached. */
const writtenDigests = new WeakMap<object, string | undefined>();

function writtenDigest(call: Call, eventAt: EventAt): string | undefined {
  const written = writtenCall(call, eventAt);
  if (written && !writtenDigests.has(written))
    writtenDigests.set(written, digestsOf([parseArguments(written.arguments)])[0]);
  return written && writtenDigests.get(written);
}

function mayHaveUnseenCalls(unit: UnitOfWork): boolean {
  const { stages, context, verification, fork } = unit.task;
  const isAlone = fork === null && !unit.hooks("hasRelatives").some((has) => has(unit.task));
  return !isAlone || stages.current !== null || context.summary !== null || verification.answers !== null;
}

async function matchesInFamily(task: Task, own: PastCalls, call: Call, digests: string[], { reader, log }: RepeatDeps) {
  const matchesIn = async (taskId: string, { calls }: PastCalls): Promise<Match[]> => {
    const all = [...calls.values()];
    const undone = undosAmong(all);
    const matches: Match[] = [];
    for (const earlier of all) {
      const isSameStep = taskId === task.id && earlier.step === call.step;
      const isSimulated = taskId !== task.id && wasSimulated(earlier);
      if (earlier.tool !== call.tool || isSameStep || isSimulated || !mayHaveActed(earlier) || undone.has(earlier.id))
        continue;
      const known = await reader.past.digestsOf(taskId, earlier);
      if (known.some((digest) => digests.includes(digest))) matches.push({ taskId, call: earlier });
    }
    return matches;
  };
  const family = new Set([task.id, ...own.relatives]);
  const matches = task.hasLoop ? await matchesIn(task.id, own) : [];
  // The set grows during the loop, so the relatives of relatives are visited too.
  for (const taskId of family) {
    if (taskId === task.id) continue;
    await log.unlessDamaged(async () => {
      const past = await reader.past.of(taskId, { skipIfOver: true });
      for (const relative of past.relatives) family.add(relative);
      if ((await matchesIn(taskId, past)).length > 0)
        matches.push(...(await matchesIn(taskId, await reader.past.of(taskId))));
    });
  }
  return matches;
}

export function mayHaveActed(call: Call): boolean {
  const { status, effect, undoes, contradicted } = call;
  if (undoes !== null || effect === "read") return false;
  return ["SUCCEEDED", "RUNNING", "IN_DOUBT"].includes(status) || contradicted || wasGivenUp(call);
}
