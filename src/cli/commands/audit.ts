import type { Command } from "commander";
import type { Json } from "../../domain/core/json.ts";
import { Client } from "../core/client.ts";
import { callStatusText, eventLine } from "../core/describe.ts";
import { DIMENSION_NAMES, filterFrom, printGroups, withEventFilter } from "../core/filters.ts";
import type { CommonOptions } from "../core/options.ts";
import { clientCommand, someOf, wholeNumber } from "../core/options.ts";
import { oneLine, printPages, printResult, sectioned, table } from "../core/output.ts";
import type { CallRecord, EventRecord } from "../core/records.ts";
import { CALL_FIELDS, EVENT_FIELDS, listPages } from "../core/records.ts";

type Options = CommonOptions & { limit?: number } & Record<string, unknown>;

export function addAudit(program: Command): void {
  withEventFilter(clientCommand(program, "events", "search the events of the whole log, oldest first"))
    .option("--decisions", "only what a model, a rule or a person decided")
    .option("--by <dimensions>", "count them by such as agent,day, with tokens and cost", someOf(DIMENSION_NAMES))
    .option("--newest-first", "begin with the latest")
    .option("--limit <count>", "at most this many", wholeNumber(1))
    .action(async (options: Options) => {
      if (options.by) return printGroups(options, "eventGroups", "EventFilter", filterFrom(options));
      const fields = `stream position ${EVENT_FIELDS}`;
      const events = listPages<EventRecord & { stream: string }>(
        options,
        [options.decisions ? "decisions" : "events", "EventFilter", fields],
        filterFrom(options),
      );
      await printPages(
        options,
        events,
        (event) => `${event.at.slice(0, 10)}  ${event.stream.replace("perdure.", "")}  ${eventLine(event)}`,
        "No events.",
      );
    });
  clientCommand(program, "why <call>", "show the chain behind a tool call")
    .option("--request", "print the whole request too")
    .action(why);
}

interface WhyRecord {
  call: CallRecord & {
    result: Json;
    error: string | null;
    task: { agent: string };
    requestedArguments: Json;
    edits: { actor: string; onBehalfOf: string | null; arguments: Json }[];
  };
  causes: (EventRecord & { stream: string })[];
  agentVersion: string;
  request: { messages: Json[] } | null;
  memories: { id: string; text?: string }[];
  reply: EventRecord;
  events: EventRecord[];
}

async function why(id: string, options: Options): Promise<void> {
  const { why: chain } = await (await Client.connect(options)).request<{ why: WhyRecord }>(
    `query ($id: ID!) { why(toolCallId: $id) { call { ${CALL_FIELDS} task { agent }
      requestedArguments edits { actor onBehalfOf at arguments } } causes { stream ${EVENT_FIELDS} }
      agentVersion request memories reply { ${EVENT_FIELDS} } events { ${EVENT_FIELDS} } } }`,
    { id },
  );
  const { call, causes, agentVersion, request, memories, reply, events } = chain;
  const whole = `perdure show ${id.split(".")[0]} --request ${reply.data.request}`;
  const sections = {
    [`Call ${call.id}`]: `${call.tool} ${oneLine(call.arguments, 400)}\n${callStatusText(call)}`,
    Caution: call.caution,
    "Set off by": causes
      .map((event) => `${event.stream.replace("perdure.", "")}  ${eventLine(event).trim()}`)
      .join("\n"),
    Agent: `${call.task.agent}, version ${agentVersion}`,
    Request:
      request &&
      (options.request
        ? JSON.stringify(request, null, 2)
        : `${request.messages.length} messages. To see them: ${whole}`),
    "Memories shown": table(memories.map((memory) => [memory.id, oneLine(memory.text ?? "(erased)")])),
    "The model's reply": eventLine(reply),
    "The model asked for": call.requestedArguments === null ? "" : oneLine(call.requestedArguments, 400),
    Edits: call.edits
      .map((edit) => `${oneLine(edit.onBehalfOf ?? edit.actor)} changed it to ${oneLine(edit.arguments, 400)}`)
      .join("\n"),
    "Rules, approvals and attempts": events.map(eventLine).join("\n"),
    Result: oneLine(call.error ?? call.result ?? "", 1000),
  };
  printResult(options, chain, () => sectioned(sections));
}
