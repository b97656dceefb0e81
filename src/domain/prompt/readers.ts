import type { AgentDefinition } from "../agent/definition.ts";
import { callsLeft } from "../task/budget/state.ts";
import { toolsOf } from "../task/stages/state.ts";
import type { Task } from "../task/task.ts";
import type { Splice } from "./splice.ts";

/** The built-in tools that reach what a request leaves out. A notice of a cut names one, and the request then offers it. */
export const READERS = ["read_result", "read_history", "search_history", "recall"] as const;
type Reader = (typeof READERS)[number];

/** Those that a notice may name: the ones that the model has, and with `onDemand` the ones that it can be given. */
export function readersFor(agent: AgentDefinition, task: Task, onDemand: boolean): Reader[] {
  const specs = [...toolsOf(agent, task), ...((onDemand && agent.readers) || [])];
  return READERS.filter(
    (reader) =>
      specs.some(({ name, reach }) => name === reader && reach === "task") && callsLeft(task.budget, reader) > 0,
  );
}

/** The sentence that ends a notice. It is empty when the tool cannot be had. */
export function howToRead(readers: readonly Reader[], reader: Reader, input = ""): string {
  return readers.includes(reader) ? ` For more, use ${reader}${input && ` with ${input}`}.` : "";
}

/** The readers that the new parts of a request tell the model to use. */
export function readersNamedIn({ parts, tail }: Splice, readers: readonly Reader[]): Reader[] {
  const text = JSON.stringify(parts) + tail;
  const isNamed = (reader: Reader) => text.includes(` For more, use ${reader}`);
  // What a search finds is read with read_history.
  return readers.filter((reader) => isNamed(reader) || (reader === "read_history" && isNamed("search_history")));
}

export type Readers = ReturnType<typeof readersFor>;

/** For a text that is cut at an offset. */
export const restOf = (readers: Readers, part: string) => (offset: number) =>
  howToRead(readers, "read_history", `the part "${part}" and the offset ${offset}`);
