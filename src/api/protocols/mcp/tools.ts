import type { CallToolResult, Tool } from "@modelcontextprotocol/server";
import { z } from "zod";
import type { Client } from "../../../client/methods.ts";
import { parseInput } from "../../../domain/core/errors.ts";
import type { JsonObject } from "../../../domain/core/json.ts";

/** What a call of an agent's or a workflow's tool asks for. With `taskId`, it goes on with that task. */
export interface Order {
  agent: string;
  goal?: string | undefined;
  input?: unknown;
  taskId?: string | undefined;
}

export type OfferedTool = { listed: Tool } & (
  | { order(args: JsonObject): Order; takesAnswers: boolean }
  | { read(args: JsonObject): Promise<CallToolResult> }
);

interface Startable {
  name: string;
  description: string | null;
  isWorkflow: boolean;
  inputSchema: JsonObject | null;
}

const OFFERED = "{ me { permissions startable { name description isWorkflow inputSchema } } }";
const EVENT = "stream taskId revision type at actor onBehalfOf sentence quote data";
const SEARCH = `query ($filter: EventFilter, $first: Int, $after: String) {
  found: events(filter: $filter, first: $first, after: $after, newestFirst: true) {
    events: nodes { ${EVENT} } pageInfo { hasNextPage endCursor damagedStreams } } }`;
const WHY = `query ($toolCallId: ID!) { found: why(toolCallId: $toolCallId) {
  call { id taskId tool arguments status caution error approvals { approved actor onBehalfOf comment at } }
  agentVersion causes { ${EVENT} } reply { ${EVENT} } events { ${EVENT} } memories } }`;

const text = (description: string) => z.string().optional().describe(description);

const agentSchema = z.strictObject({
  goal: text("What the agent is to do. With taskId, the answer to its question."),
  taskId: text("Only to go on with an earlier call's task: to answer it, or to wait for it again."),
});

const searchSchema = z.strictObject({
  text: text("Words that the event's text has, in any order and form."),
  agent: text("The agent's name."),
  tool: text("The tool's name."),
  actor: text("Who caused the event."),
  subject: text("The end user that it is about."),
  type: z.array(z.string()).optional().describe("Types of event, such as ToolCallApproved."),
  since: text("The earliest time, such as 2027-01-31T00:00:00Z."),
  until: text("The time before which it happened."),
  first: z.int().min(1).default(20).describe("How many events to give."),
  after: text("The endCursor of the previous page."),
});

const whySchema = z.strictObject({
  toolCallId: z.string().describe("The call's id: an event's taskId, a dot, and its data.call."),
});

const jsonSchemaOf = (schema: z.ZodType) => z.toJSONSchema(schema, { io: "input" }) as Tool["inputSchema"];

/** The caller's agents and workflows, and for an auditor the two tools that read the log. */
export async function toolsFor(client: Client): Promise<OfferedTool[]> {
  const { me } = await client.request<{ me: { permissions: string[]; startable: Startable[] } }>(OFFERED);
  const tools = me.startable.map(toolOf);
  if (!me.permissions.includes("audit")) return tools;
  const reading = <Args>(
    name: string,
    description: string,
    schema: z.ZodType<Args>,
    query: string,
    variables: (args: Args) => object,
  ): OfferedTool => ({
    listed: {
      // No agent's name has a dot.
      name: me.startable.some((agent) => agent.name === name) ? `audit.${name}` : name,
      ...{ description, inputSchema: jsonSchemaOf(schema), annotations: { readOnlyHint: true, openWorldHint: false } },
    },
    async read(args) {
      const { found } = await client.request<{ found: JsonObject }>(query, variables(parseInput(schema, args)));
      return { content: [{ type: "text", text: JSON.stringify(found) }], structuredContent: found };
    },
  });
  return [
    ...tools,
    reading(
      "search",
      "Searches the log of all agents' decisions, tool calls and messages, newest first.",
      searchSchema,
      SEARCH,
      ({ first, after, ...filter }) => ({ first, after, filter }),
    ),
    reading("why", "Explains why a tool call was made, and who allowed it.", whySchema, WHY, (args) => args),
  ];
}

function toolOf({ name, description, isWorkflow, inputSchema }: Startable): OfferedTool {
  const listed = {
    name,
    description: description ?? `Runs the ${isWorkflow ? "workflow" : "agent"} ${name}, and gives its result.`,
  };
  const taking = (schema: object, order: (args: JsonObject) => Omit<Order, "agent">) => ({
    listed: { ...listed, inputSchema: schema as Tool["inputSchema"] },
    order: (args: JsonObject) => ({ ...order(args), agent: name }),
    takesAnswers: !isWorkflow,
  });
  if (!isWorkflow) return taking(jsonSchemaOf(agentSchema), (args) => parseInput(agentSchema, args));
  if (inputSchema?.type === "object")
    return taking({ $schema: "https://json-schema.org/draft/2020-12/schema", ...inputSchema }, (input) => ({ input }));
  // A tool's arguments are an object, so any other input is wrapped in one.
  const properties = inputSchema ? { input: inputSchema } : { goal: { type: "string" }, input: {} };
  const wrapped = z.strictObject({ goal: z.string().optional(), input: z.unknown().optional() });
  return taking({ type: "object", properties, ...(inputSchema && { required: ["input"] }) }, (args) =>
    parseInput(wrapped, args),
  );
}
