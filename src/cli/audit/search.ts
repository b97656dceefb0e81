import type { Command } from "commander";
import { z } from "zod";
import { DIMENSIONS } from "../../domain/log/dimensions.ts";
import { Client } from "../core/client.ts";
import { callStatusText, eventLine } from "../core/describe.ts";
import { filterFrom, printGroups, type SearchOptions, withEventFilter } from "../core/filters.ts";
import {
  DecisionsDocument,
  type EventFilter,
  EventGroupsDocument,
  EventsDocument,
  WhyDocument,
} from "../core/operations.ts";
import type { CommonOptions } from "../core/options.ts";
import { clientCommand, someOf, wholeNumber } from "../core/options.ts";
import { oneLine, printPages, printResult, sectioned, table } from "../core/output.ts";
import { eachPage, pagesOf } from "../core/records.ts";

type Options = SearchOptions & EventFilter & { decisions?: boolean };

/** The fields that are printed from values which the GraphQL schema types only as JSON. */
const shownSchema = z.object({
  request: z.object({ messages: z.array(z.unknown()) }).nullable(),
  memories: z.array(z.object({ id: z.string(), text: z.string().nullish() })),
  reply: z.object({ data: z.object({ request: z.number().optional() }) }),
});

export function addAuditSearch(program: Command): void {
  withEventFilter(clientCommand(program, "events", "search the events of the whole log, oldest first"))
    .option("--decisions", "only decisions by a model, a rule or a person")
    .option("--by <dimensions>", "total the count, tokens and cost by group, such as agent,day", someOf(DIMENSIONS))
    .option("--newest-first", "begin with the latest")
    .option("--limit <count>", "list at most this many", wholeNumber(1))
    .action(async (options: Options) => {
      const client = await Client.connect(options);
      const { by, newestFirst, limit } = options;
      const filter = filterFrom<EventFilter>(options);
      if (by) {
        const { groups } = await client.request(EventGroupsDocument, { filter, by });
        return printGroups(options, by, groups, ["count", "tokens", "costUsd"]);
      }
      const query = options.decisions ? DecisionsDocument : EventsDocument;
      const events = eachPage(pagesOf(client, query, { filter, newestFirst }), limit);
      await printPages(
        options,
        events,
        (event) => `${event.at.slice(0, 10)}  ${event.stream.replace("perdure.", "")}  ${eventLine(event)}`,
        "No events.",
      );
    });
  clientCommand(program, "why <call>", "show why a tool call was made, and who allowed it")
    .option("--request", "print the whole request too")
    .action(why);
}

async function why(id: string, options: CommonOptions & { request?: boolean }): Promise<void> {
  const { why: chain } = await (await Client.connect(options)).request(WhyDocument, { id });
  const { call, causes, agentVersion, events } = chain;
  const { request, memories, reply } = shownSchema.parse(chain);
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
        ? JSON.stringify(chain.request, null, 2)
        : `${request.messages.length} messages. To see them: ${whole}`),
    "Memories shown": table(memories.map((memory) => [memory.id, oneLine(memory.text ?? "(erased)")])),
    "Asked for in": eventLine(chain.reply),
    "Before any edit": call.requestedArguments === null ? "" : oneLine(call.requestedArguments, 400),
    Edits: call.edits
      .map((edit) => `${oneLine(edit.onBehalfOf ?? edit.actor)} changed it to ${oneLine(edit.arguments, 400)}`)
      .join("\n"),
    "Rules, approvals and attempts": events.map(eventLine).join("\n"),
    Result: oneLine(call.error ?? call.result ?? "", 1000),
  };
  printResult(options, chain, () => sectioned(sections));
}
