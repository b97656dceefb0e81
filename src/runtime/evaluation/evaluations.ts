import { randomUUID } from "node:crypto";
import type { Actor } from "../../domain/core/actor.ts";
import { type EvalReport, evaluationEvents, evaluationStream } from "../../domain/evaluation/report.ts";
import { ownerRefOf } from "../../domain/log/owner.ts";
import type { AgentReader } from "../agent/reader.ts";
import type { Clock } from "../core/clock.ts";
import { COMMAND_DEADLINE_MS } from "../core/retry.ts";
import type { Log } from "../log/log.ts";

/**
 * A case's name may name the person whom the case is about, and a check's message may quote a run. So both are kept
 * apart from the report, under the key of their task's owner, and are erased with it.
 */

interface Dependencies {
  log: Log;
  reader: AgentReader;
  clock: Clock;
}

export interface StoredReport {
  report: EvalReport;
  nameStreams?: string[] | undefined;
}

type Runs = EvalReport["cases"][number]["baseline"];
type Messages = NonNullable<Runs[number]["messages"]>;

interface OwnedTexts {
  names: [index: number, name: string][];
  messages: [task: string, messages: Messages][];
}

const ERASED_NAME = "(erased)";

/** Does nothing if that name has a report already. */
export async function recordEvaluation(
  { log, reader, clock }: Dependencies,
  actor: Actor,
  name: string,
  report: EvalReport,
): Promise<void> {
  const stream = log.own(evaluationStream(name));
  if (await log.has(stream)) return;
  const byOwner = new Map<string, OwnedTexts>();
  const textsOf = (ownerRef: string) => {
    const texts = byOwner.get(ownerRef) ?? { names: [], messages: [] };
    byOwner.set(ownerRef, texts);
    return texts;
  };
  const withoutMessages = async (runs: Runs) => {
    const bare: Runs = [];
    for (const { messages, ...run } of runs) {
      const ownerRef = messages ? await ownerOfTask(reader, run.task) : null;
      if (messages && ownerRef !== null) textsOf(ownerRef).messages.push([run.task, messages]);
      bare.push(ownerRef === null ? { ...run, messages } : run);
    }
    return bare;
  };
  const cases: EvalReport["cases"] = [];
  for (const [index, each] of report.cases.entries()) {
    const ownerRef = await ownerOfName(reader, each);
    if (ownerRef !== null) textsOf(ownerRef).names.push([index, each.name]);
    cases.push({
      ...each,
      name: ownerRef === null ? each.name : ERASED_NAME,
      baseline: await withoutMessages(each.baseline),
      candidate: await withoutMessages(each.candidate),
    });
  }
  const nameStreams: string[] = [];
  for (const [ownerRef, content] of byOwner) {
    if (await log.isErased({ subjectRef: ownerRef })) continue;
    const target = { stream: `${stream}.${randomUUID()}`, head: null, ownerRef, correlationId: null };
    const event = { type: "EvaluationCasesNamed", data: {}, content, at: clock.now(), actor };
    await log.append(evaluationEvents, target, [event], COMMAND_DEADLINE_MS);
    nameStreams.push(target.stream);
  }
  await log.appendFirst(evaluationEvents, stream, {
    type: "EvaluationRecorded",
    data: { cases: cases.length, regressions: cases.filter(({ regressed }) => regressed).length },
    content: { name, report: { ...report, cases }, nameStreams },
    at: clock.now(),
    actor,
  });
}

/** The report, with the names and messages whose owners have not been erased. */
export async function namedReport({ log, reader }: Dependencies, { report, nameStreams }: StoredReport) {
  const names = new Map<number, string>();
  const messages = new Map<string, Messages>();
  for (const stream of nameStreams ?? []) {
    const event = await log.unlessDamaged(async () =>
      log.open(evaluationEvents, await log.storedAt({ stream, revision: 0 })),
    );
    if (event?.type !== "EvaluationCasesNamed") continue;
    for (const pair of event.content?.names ?? []) names.set(...pair);
    for (const pair of event.content?.messages ?? []) messages.set(...pair);
  }
  // A report without such streams holds every name itself, where it can only be hidden.
  for (const [index, each] of nameStreams ? [] : report.cases.entries()) {
    // A damaged task cannot say whether its owner has been erased.
    const ownerRef = await log.unlessDamaged(() => ownerOfName(reader, each));
    if (ownerRef === undefined || (ownerRef !== null && (await log.isErased({ subjectRef: ownerRef }))))
      names.set(index, ERASED_NAME);
  }
  const withMessages = (runs: Runs) =>
    runs.map((run) => ({ ...run, messages: messages.get(run.task) ?? run.messages }));
  const cases = report.cases.map((each, index) => ({
    ...each,
    name: names.get(index) ?? each.name,
    baseline: withMessages(each.baseline),
    candidate: withMessages(each.candidate),
  }));
  return { ...report, cases };
}

/** All runs of a case have one subject, or come from one task. A task's id, the name of a case from history, says nothing of them. */
async function ownerOfName(reader: AgentReader, { name, baseline, candidate }: EvalReport["cases"][number]) {
  const run = baseline[0] ?? candidate[0];
  return run && run.task !== name ? ownerOfTask(reader, run.task) : null;
}

async function ownerOfTask(reader: AgentReader, id: string): Promise<string | null> {
  const task = await reader.find(id, 0);
  return task ? ownerRefOf(task) : null;
}
