import { memoize } from "../../core/memoize.ts";
import { callsLeft } from "../../task/budget.ts";
import type { Task } from "../../task/task.ts";
import type { AgentDefinition } from "../definition.ts";
import type { ShownFile } from "../request/file-views.ts";
import { shownFiles } from "../request/file-views.ts";
import type { Message } from "../request/message.ts";
import { textOfParts } from "../request/message.ts";
import type { Prompt } from "../request/splice.ts";
import { toolsOf } from "../stages.ts";

/** Readers are the built-in tools that fetch what a request leaves out. It offers those that its notices name. */
const READERS = ["read_result", "read_history", "search_history", "recall"] as const;
type Reader = (typeof READERS)[number];

const HOW_TO_READ = " For more, use ";

/** The readers that a notice may name: those that the model has and, with `onDemand`, those that it can be given. */
export function readersFor(agent: AgentDefinition, task: Task, onDemand: boolean): Reader[] {
  const specs = [...toolsOf(agent, task), ...((onDemand && agent.readers) || [])];
  return READERS.filter(
    (reader) =>
      specs.some(({ name, reach }) => name === reader && reach === "task") && callsLeft(task.budget, reader) > 0,
  );
}

/** The sentence that tells the model how to read the rest. It is empty if that reader is not available. */
export function howToRead(readers: readonly Reader[], reader: Reader, input = ""): string {
  return readers.includes(reader) ? `${HOW_TO_READ}${reader}${input && ` with ${input}`}.` : "";
}

/**
 * The readers that a request tells the model to use. Old messages count, since an earlier request may have had no room
 * for the tool.
 */
export function readersNamedIn({ entries, files }: Prompt, readers: readonly Reader[]): Reader[] {
  const notices = entries.map(({ message }) => noticeIn(message)).filter((text) => text !== null);
  const isCut = ({ obstacle, textBytes, part }: ShownFile) =>
    obstacle === "room" || (obstacle !== null && textBytes < (part.file.textBytes ?? 0));
  if (shownFiles(entries, files).some(isCut)) notices.push(howToRead(readers, "read_history"));
  const isNamed = (reader: Reader) => notices.some((text) => text.includes(HOW_TO_READ + reader));
  // What a search finds is read with read_history.
  return readers.filter((reader) => isNamed(reader) || (reader === "read_history" && isNamed("search_history")));
}

/** A message's text, if it names a reader. Requests share their earlier messages, so each is searched only once. */
const noticeIn = memoize(({ parts }: Message) =>
  parts.some((part) => "text" in part && part.text.includes(HOW_TO_READ)) ? textOfParts(parts) : null,
);

export type Readers = ReturnType<typeof readersFor>;

/** Builds the hint for a text that is truncated at an offset. */
export const readMoreHint = (readers: Readers, part: string) => (offset: number) =>
  howToRead(readers, "read_history", `the part "${part}" and the offset ${offset}`);
