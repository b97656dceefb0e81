import type { MarkedCall } from "../../domain/audit/marks.ts";
import type { Json, JsonObject } from "../../domain/core/json.ts";
import { Client } from "./client.ts";
import { CommandFailure } from "./failure.ts";
import type { CommonOptions } from "./options.ts";
import { printNotice } from "./output.ts";

export const TASK_FIELDS = `id agent goal subject status waitingFor revision reply result question questionRevision error stateBar createdAt updatedAt
  usage { steps totalTokens costUsd estimated }`;

export interface TaskRecord {
  id: string;
  agent: string;
  goal: string | null;
  subject: string | null;
  status: string;
  waitingFor: string[];
  revision: number;
  reply: string | null;
  result: Json;
  question: string | null;
  questionRevision: number | null;
  error: string | null;
  stateBar: string;
  createdAt: string;
  usage: { steps: number; totalTokens: number; costUsd: number | null; estimated: boolean };
}

export const CALL_FIELDS = `id tool version status arguments result error approversNeeded requestedAt kind supplied undoes undoneBy
  caution approvals { actor onBehalfOf approved version comment at }`;

export interface CallRecord extends MarkedCall {
  id: string;
  tool: string;
  version: number;
  status: string;
  arguments: Json;
  approversNeeded: number;
  caution: string | null;
  approvals: { actor: string; onBehalfOf: string | null; approved: boolean; version: number }[];
}

export const EVENT_FIELDS = "revision type at actor onBehalfOf data content";

export interface EventRecord {
  revision: number;
  type: string;
  at: string;
  actor: string;
  onBehalfOf: string | null;
  data: JsonObject;
  content: JsonObject | null;
}

export const PAGE_FIELDS = "pageInfo { hasNextPage endCursor }";

export interface Page<Node> {
  nodes: Node[];
  pageInfo: { hasNextPage: boolean; endCursor: string | null };
}

const PAGE_SIZE = 100;

type FetchPage<Node> = (after: string | null, first: number | null) => Promise<Page<Node>>;

/**
 * `first` is null, for the server's own size, until a page is refused as too large. Each refusal then halves it.
 * A list that stops at `limit` says so on standard error.
 */
async function* eachPage<Node>(fetch: FetchPage<Node>, limit = Infinity): AsyncGenerator<Node[]> {
  let after: string | null = null;
  let first: number | null = null;
  for (let left = limit; ; ) {
    let page: Page<Node>;
    try {
      page = await fetch(after, first);
    } catch (error) {
      const isTooLarge =
        error instanceof CommandFailure && /limits\.(responseBytes|rowsPerRequest)/.test(error.message);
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

async function collected<Node>(pages: AsyncIterable<Node[]>): Promise<Node[]> {
  const nodes: Node[] = [];
  for await (const page of pages) nodes.push(...page);
  return nodes;
}

export function allPages<Node>(fetch: FetchPage<Node>, limit = Infinity): Promise<Node[]> {
  return collected(eachPage(fetch, limit));
}

/** A whole list of a task at one revision. `path` leads to it, such as `["workspace", "files"]`. */
export function taskList<Node>(
  client: Client,
  task: { id: string; revision: number },
  path: string[],
  fields: string,
): Promise<Node[]> {
  const selection = path.reduceRight(
    (inner, name) => `${name} ${inner.startsWith("(") ? inner : `{ ${inner} }`}`,
    `(after: $after, first: $first) { nodes { ${fields} } ${PAGE_FIELDS} }`,
  );
  return allPages(async (after, first) => {
    const part = await taskPart(
      client,
      task.id,
      selection,
      { at: task.revision, after, first },
      "$after: String, $first: Int",
    );
    const page = path.reduce((inner, name) => Object(inner)[name], part) as Page<Node> | undefined;
    return page ?? { nodes: [], pageInfo: { hasNextPage: false, endCursor: null } };
  });
}

/** Some fields of a task. `extra` declares the further variables that they use. */
export async function taskPart<T>(client: Client, id: string, fields: string, variables = {}, extra = ""): Promise<T> {
  const query = `query ($id: ID!, $at: Int ${extra}) { task(id: $id, atRevision: $at) { ${fields} } }`;
  const { task } = await client.request<{ task: T | null }>(query, { id, ...variables });
  if (!task) throw new CommandFailure(`There is no task "${id}". List them with "perdure tasks".`);
  return task;
}

export function fetchTask(client: Client, id: string, at?: number): Promise<TaskRecord> {
  return taskPart(client, id, TASK_FIELDS, { at });
}

export async function fetchCall(client: Client, id: string): Promise<CallRecord> {
  const query = `query ($id: ID!) { toolCall(id: $id) { ${CALL_FIELDS} } }`;
  const { toolCall } = await client.request<{ toolCall: CallRecord | null }>(query, { id });
  if (!toolCall) throw new CommandFailure(`There is no tool call "${id}". List them with "perdure calls".`);
  return toolCall;
}

/** Each argument's GraphQL type and value, by name. */
export type Arguments = Record<string, [type: string, value: unknown]>;

export async function mutate<T>(client: Client, name: string, args: Arguments, fields: string) {
  const entries = Object.entries(args);
  const declared = entries.map(([arg, [type]]) => `$${arg}: ${type}`).join(", ");
  const passed = entries.map(([arg]) => `${arg}: $${arg}`).join(", ");
  const variables = Object.fromEntries(entries.map(([arg, [, value]]) => [arg, value]));
  const query = `mutation (${declared}) { answer: ${name}(${passed}) ${fields && `{ ${fields} }`} }`;
  return (await client.request<{ answer: T }>(query, variables)).answer;
}

export function listAll<Node>(...list: Parameters<typeof listPages>): Promise<Node[]> {
  return collected(listPages<Node>(...list));
}

export async function* listPages<Node>(
  options: CommonOptions & { limit?: number; newestFirst?: unknown },
  [name, filterType, fields]: string[],
  filter: object,
): AsyncGenerator<Node[]> {
  const client = await Client.connect(options);
  const query = `query ($filter: ${filterType}, $after: String, $first: Int) {
    page: ${name}(filter: $filter, after: $after, first: $first, newestFirst: ${Boolean(options.newestFirst)}) { nodes { ${fields} } ${PAGE_FIELDS} }
  }`;
  yield* eachPage(
    async (after, first) => (await client.request<{ page: Page<Node> }>(query, { filter, after, first })).page,
    options.limit,
  );
}
