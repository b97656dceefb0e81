import type { JsonObject } from "../../domain/core/json.ts";
import type { Client, Operation } from "./client.ts";
import { CommandFailure } from "./failure.ts";
import {
  CallDocument,
  type CallFragment,
  type EventFragment,
  type NextPageFragment,
  PermissionsDocument,
  TaskDocument,
  type TaskFragment,
} from "./operations.ts";
import { printNotice } from "./output.ts";

/** An event's data and content are always objects, which the schema's type `JSON` cannot say. */
export type EventRecord = Omit<EventFragment, "data" | "content"> & { data: JsonObject; content: JsonObject | null };

type Page<Node> = { nodes: Node[]; pageInfo: NextPageFragment };
type Paging = { after?: string | null; first?: number | null };
type FetchPage<Node> = (paging: Paging) => Promise<Page<Node>>;

const PAGE_SIZE = 100;
/** The limits that a smaller page may stay within. */
const SIZE_LIMITS = new Set<string | undefined>(["responseBytes", "rowsPerRequest"]);

/**
 * Yields the pages of a list. It starts with the server's default page size, and halves that whenever a page is refused
 * as too large. A list that stops at `limit` says so on standard error.
 */
export async function* eachPage<Node>(fetch: FetchPage<Node>, limit = Infinity): AsyncGenerator<Node[]> {
  let after: string | null = null;
  let first: number | null = null;
  for (let left = limit; ; ) {
    let page: Page<Node>;
    try {
      page = await fetch({ after, first });
    } catch (error) {
      const isTooLarge = error instanceof CommandFailure && SIZE_LIMITS.has(error.limit);
      if (!isTooLarge || first === 1) throw error;
      first = Math.ceil((first ?? PAGE_SIZE) / 2);
      continue;
    }
    const { nodes, pageInfo } = page;
    yield nodes.slice(0, left);
    left -= nodes.length;
    if (left < 0 || (left === 0 && pageInfo.hasNextPage))
      return printNotice(`Stopped at ${limit}, and there are more. A higher --limit takes them.`);
    if (!pageInfo.hasNextPage) return;
    after = pageInfo.endCursor;
  }
}

export async function allPages<Node>(fetch: FetchPage<Node>, limit?: number): Promise<Node[]> {
  const nodes: Node[] = [];
  for await (const page of eachPage(fetch, limit)) nodes.push(...page);
  return nodes;
}

/** Pages through a query that aliases its list as `page`, and takes `$after` and `$first`. */
export function pagesOf<Node, V extends Paging>(
  client: Client,
  query: Operation<{ page: Page<Node> }, V>,
  variables: NoInfer<V>,
): FetchPage<Node> {
  return async (paging) => (await client.request(query, { ...variables, ...paging })).page;
}

/** Fetches all pages of one of a task's lists, at one revision. `listIn` picks the list from the response. */
export function taskList<Part, Node>(
  client: Client,
  { id, revision }: { id: string; revision: number },
  query: Operation<{ task: Part | null }, Paging & { id: string; at?: number | null }>,
  listIn: (task: Part) => Page<Node> | undefined,
): Promise<Node[]> {
  return allPages(async (paging) => {
    const task = await taskPart(client, query, { id, at: revision, ...paging });
    return listIn(task) ?? { nodes: [], pageInfo: { hasNextPage: false, endCursor: null } };
  });
}

/** Runs a query on one task, and fails if there is no such task. */
export async function taskPart<Part, V extends { id: string }>(
  client: Client,
  query: Operation<{ task: Part | null }, V>,
  variables: NoInfer<V>,
): Promise<Part> {
  const { task } = await client.request(query, variables);
  if (!task) throw new CommandFailure(`There is no task "${variables.id}". List them with "perdure tasks".`);
  return task;
}

export function fetchTask(client: Client, id: string, at?: number): Promise<TaskFragment> {
  return taskPart(client, TaskDocument, { id, at });
}

export async function fetchCall(client: Client, id: string): Promise<CallFragment> {
  const { toolCall } = await client.request(CallDocument, { id });
  if (!toolCall) throw new CommandFailure(`There is no tool call "${id}". List them with "perdure calls".`);
  return toolCall;
}

/** An end user may not, and is refused an answer that has a field which only staff may read. */
export async function mayInspect(client: Client): Promise<boolean> {
  return (await client.request(PermissionsDocument, {})).me.permissions.includes("inspect");
}
