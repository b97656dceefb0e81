import { badInput } from "../../domain/core/errors.ts";
import { taskIdOf } from "../../domain/log/streams.ts";
import type { Task } from "../../domain/task/task.ts";
import { taskIdsStartingWith } from "../../projections/tasks/queries.ts";
import type { Context } from "../core/context.ts";

const LISTED_MAX = 3;

/** Loads a task by its id, or by the start of its id as lists show it. */
export async function taskByShortId({ services: { reader, readModels } }: Context, given: string): Promise<Task> {
  const start = given.trim().toLowerCase();
  if (start === "") return reader.require(given);
  const exact = await reader.find(given);
  if (exact) return exact;
  const damaged = (await readModels.damaged.names()).flatMap(({ stream }) => taskIdOf(stream) ?? []);
  const listed = await taskIdsStartingWith(readModels, start, LISTED_MAX);
  const ids = [...new Set([...listed, ...damaged.filter((id) => id.startsWith(start))])].slice(0, LISTED_MAX);
  if (ids.length > 1)
    throw badInput(`Several tasks' ids begin with ${start}, such as ${ids.join(", ")}. Give more of it.`);
  return reader.require(ids[0] ?? given);
}
