import type { Command } from "commander";
import { Client } from "../core/client.ts";
import { StoryDocument, type StoryQuery } from "../core/operations.ts";
import { type CommonOptions, clientCommand, wholeNumber } from "../core/options.ts";
import { indented, oneLine, printPages } from "../core/output.ts";
import { eachPage, fetchTask, taskPart } from "../core/records.ts";

type Entry = NonNullable<StoryQuery["task"]>["story"]["nodes"][number];

export function addStory(program: Command): void {
  clientCommand(program, "story <task>", "tell what happened in a task, in sentences")
    .option("--at <revision>", "stop at this revision", wholeNumber(0))
    .action(async (id: string, options: CommonOptions & { at?: number }) => {
      const client = await Client.connect(options);
      const { revision: at } = await fetchTask(client, id, options.at);
      const pages = eachPage(async (paging) => (await taskPart(client, StoryDocument, { id, at, ...paging })).story);
      await printPages(options, pages, entryText, "");
    });
}

function entryText({ at, sentence, text, step, costUsd, events, calls, child }: Entry): string {
  const cost = costUsd === null ? "" : ` ($${costUsd.toFixed(4)})`;
  const details = [
    text,
    child && `Task ${child.id}`,
    ...events.map((event) => `${event.sentence}${event.quote === null ? "" : ` ${oneLine(event.quote)}`}`),
    ...calls
      .filter(({ status, labels }) => status !== "SUCCEEDED" || labels.length > 0)
      .map(({ tool, status, labels }) => `${tool}: ${[status.toLowerCase().replace("_", " "), ...labels].join(", ")}`),
  ];
  const heading = `${at}  ${step === null ? "" : `Step ${step}: `}${sentence}${cost}`;
  return [heading, ...details.flatMap((line) => (line ? indented(line, "    ") : []))].join("\n");
}
