import { callLabels, KIND_LABELS } from "../../../domain/audit/labels.ts";
import { isJsonObject } from "../../../domain/core/json.ts";
import { asText, truncate } from "../../../domain/core/text.ts";
import { isoTime } from "../../../domain/core/time.ts";
import { taskStream } from "../../../domain/log/streams.ts";
import { tenantOf } from "../../../domain/log/tenant.ts";
import { summarize } from "../../../domain/summary/task-summary.ts";
import type { Task } from "../../../domain/task/task.ts";
import { cleanText } from "../../../projections/engine/projection.ts";
import type { Services } from "../../core/services.ts";
import { callRecord, eventRecord } from "./records.ts";

const STYLE = `
body { font: 15px/1.5 system-ui, sans-serif; margin: 2rem auto; max-width: 64rem; padding: 0 1rem; color-scheme: light dark }
table { border-collapse: collapse; width: 100% } th, td { border-top: 1px solid #8884; padding: .4rem .6rem; text-align: left; vertical-align: top }
td { overflow-wrap: anywhere; white-space: pre-wrap } th, td:first-child { white-space: nowrap } tr { break-inside: avoid }`;

const CELL_MAX_BYTES = 4000;

function shortened(text: string): string {
  const bytes = Buffer.byteLength(text);
  if (bytes <= CELL_MAX_BYTES) return text;
  return `${truncate(text, CELL_MAX_BYTES)}\n[Cut: the first ${CELL_MAX_BYTES} of ${bytes} bytes. The task's bundle has them all.]`;
}

const escaped = (value: unknown) =>
  shortened(cleanText(asText(value ?? ""))).replace(/[&<>"']/g, (found) => `&#${found.charCodeAt(0)};`);
const row = (tag: string, cells: unknown[]) =>
  `<tr>${cells.map((cell) => `<${tag}>${escaped(cell)}</${tag}>`).join("")}</tr>\n`;

function described(value: unknown): string {
  const shown = Object.entries(isJsonObject(value) ? value : {}).filter(
    ([, each]) => !["null", '""', "[]", "{}"].includes(JSON.stringify(each ?? null)),
  );
  return shown.map(([name, each]) => `${name}: ${asText(each)}`).join("\n");
}

/** Renders a task as one HTML page that has no script and loads nothing. */
export async function* taskReport(services: Services, task: Task): AsyncGenerator<string> {
  const { log, reader, proofs, clock } = services;
  const { status, kind, usage, error, trigger } = summarize(task);
  const { problems, seal, unsealedEvents } = await proofs.verifyTask(task.id);
  const integrity = problems[0]
    ? `Damaged at ${problems[0].stream}, revision ${problems[0].revision}: ${problems[0].message}`
    : `Intact. ${seal ? `Seal ${seal.number} of ${seal.at}` : "No seal yet"}; ${unsealedEvents} events are not sealed.`;
  const start = (await reader.eventAt(task.id, task.goalRevision))?.content;
  const summary = {
    Agent: `${task.agent}, version ${task.agentVersion}`,
    Tenant: await log.tenantName(tenantOf(task)),
    "Started by": trigger ? `The trigger ${trigger}` : task.startedBy,
    Subject: task.subjectRef && ((await log.subjectOf(task))?.name ?? "Erased"),
    Goal: start && "goal" in start ? start.goal : "Erased",
    Kind: KIND_LABELS[kind],
    Status: status,
    Answer: await reader.answer(task),
    Error: error,
    Spent: `${usage.steps} steps, ${usage.inputTokens + usage.outputTokens} tokens${usage.costUsd === null ? "" : `, $${usage.costUsd.toFixed(4)}`}`,
    Integrity: integrity,
    Exported: isoTime(clock.now()),
  };
  yield `<!doctype html>\n<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Task ${task.id}</title><style>${STYLE}</style>\n<h1>Task ${task.id}</h1>
<table>${Object.entries(summary)
    .flatMap((entry) => (entry[1] ? [row("td", entry)] : []))
    .join("")}</table>
<h2>Tool calls</h2><table>${row("th", ["Call", "Tool", "Arguments", "Status", "Decided by", "Result"])}`;
  for (const call of await reader.calls(task)) {
    const record = await callRecord(services, call);
    const edit = `\n\nEdited by ${record.editedBy.join(", ")}. Before any edit:\n${described(record.requestedArguments)}`;
    yield row("td", [
      call.id,
      call.undoes === null ? call.tool : `undo ${call.tool}`,
      described(record.arguments ?? call.auditFields) + (record.editedBy.length > 0 ? edit : ""),
      [call.status, ...callLabels({ ...call, kind, undoneBy: call.undoneBy ?? null })].join(", "),
      [...record.approvedBy, ...record.deniedBy].join(", "),
      record.result ?? record.error,
    ]);
  }
  yield `</table>\n<h2>History</h2><p>Claims, requests and snapshots are not listed. The task's bundle has every event.</p><table>${row("th", ["Time (UTC)", "Event", "By", "Details"])}`;
  for await (const page of log.pages(taskStream(task.id), 0, task.revision)) {
    for (const stored of page.filter(({ type }) => !log.traitsOf(type).housekeeping)) {
      const { at, revision, type, actor, onBehalfOf, data, content, erased } = await eventRecord(services, stored);
      const { tool, model, cause, resolution, stage } = data;
      const details = erased ? "Erased" : described(content);
      yield row("td", [
        at.slice(0, 19).replace("T", " "),
        `${revision}. ${type}`,
        onBehalfOf ?? actor,
        `${described({ tool, model, cause, resolution, stage })}\n${details}`.trim(),
      ]);
    }
  }
  yield "</table></html>\n";
}
