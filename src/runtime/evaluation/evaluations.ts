import { randomUUID } from "node:crypto";
import type { Actor } from "../../domain/core/actor.ts";
import { type EvalReport, evaluationEvents, evaluationStream } from "../../domain/evaluation/report.ts";
import { ownerRefOf } from "../../domain/log/owner.ts";
import type { AgentReader } from "../agent/reader.ts";
import type { Clock } from "../core/clock.ts";
import { COMMAND_DEADLINE_MS } from "../core/retry.ts";
import type { Log } from "../log/log.ts";

/**
 * A case's name is its author's text, and may name the person whom the case is about. So the names of such cases are
 * kept apart from the report, each under the key of its task's owner, and are erased with it.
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

const ERASED_NAME = "(erased)";

/** Does nothing if that name has a report already. */
export async function recordEvaluation(
  { log, reader, clock }: Dependencies,
  actor: Actor,
  name: string,
  report: EvalReport,
): Promise<void> {
  const stream = evaluationStream(name);
  if (await log.has(stream)) return;
  const byOwner = new Map<string, [number, string][]>();
  const cases: EvalReport["cases"] = [];
  for (const [index, each] of report.cases.entries()) {
    const ownerRef = await ownerOfName(reader, each);
    cases.push(ownerRef === null ? each : { ...each, name: ERASED_NAME });
    if (ownerRef === null) continue;
    const names = byOwner.get(ownerRef) ?? [];
    byOwner.set(ownerRef, names);
    names.push([index, each.name]);
  }
  const nameStreams: string[] = [];
  for (const [ownerRef, names] of byOwner) {
    const target = { stream: `${stream}.${randomUUID()}`, head: null, ownerRef, correlationId: null };
    const event = { type: "EvaluationCasesNamed", data: {}, content: { names }, at: clock.now(), actor };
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

/** The report, with the names of those of its cases whose owners have not been erased. */
export async function namedReport({ log, reader }: Dependencies, { report, nameStreams }: StoredReport) {
  const names = new Map<number, string>();
  for (const stream of nameStreams ?? []) {
    const event = await log.unlessDamaged(async () =>
      log.open(evaluationEvents, await log.storedAt({ stream, revision: 0 })),
    );
    if (event?.type === "EvaluationCasesNamed") for (const pair of event.content?.names ?? []) names.set(...pair);
  }
  // A report without such streams holds every name itself, where it can only be hidden.
  for (const [index, each] of nameStreams ? [] : report.cases.entries()) {
    // A damaged task cannot say whether its owner has been erased.
    const ownerRef = await log.unlessDamaged(() => ownerOfName(reader, each));
    if (ownerRef === undefined || (ownerRef !== null && (await log.isErased({ subjectRef: ownerRef }))))
      names.set(index, ERASED_NAME);
  }
  return { ...report, cases: report.cases.map((each, index) => ({ ...each, name: names.get(index) ?? each.name })) };
}

/** All runs of a case have one subject, or come from one task. A task's id, the name of a case from history, says nothing of them. */
async function ownerOfName(reader: AgentReader, { name, baseline, candidate }: EvalReport["cases"][number]) {
  const run = baseline[0] ?? candidate[0];
  const task = run && run.task !== name ? await reader.find(run.task, 0) : undefined;
  return task ? ownerRefOf(task) : null;
}
