import { sha256 } from "../../domain/core/digest.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { type Json, type JsonObject, sameJson, toJson } from "../../domain/core/json.ts";
import { memoize } from "../../domain/core/memoize.ts";
import { singleLine } from "../../domain/core/text.ts";
import { ONE_APPROVER, type ToolSpec } from "../../domain/task/tool-rules.ts";
import type { DeployedTool, Schema, ToolServer } from "../../runtime/tools/deployment.ts";
import { credentialsIn } from "../core/credential-refs.ts";
import { nearest, unknownNames } from "../core/suggestions.ts";
import { shownSchema } from "../tools/mcp/input-schema.ts";
import type { ListedTool } from "../tools/mcp/listing.ts";
import type { Discovery, FoundServer } from "../tools/mcp/servers.ts";
import type { McpAddress, ToolOverrides } from "../tools/schema.ts";
import { toolInput } from "./compile-schema.ts";
import { assemble } from "./deploy-tools.ts";
import { splitToolName } from "./references.ts";
import type { Settings } from "./schema.ts";

type Server = FoundServer & { name: string; address: McpAddress };

/** Adds the tools that MCP servers show to anyone, and says what a name such as `files.*` stands for. */
export function deployMcpServers(
  { mcpServers }: Settings,
  discovery: Discovery,
  tools: Map<string, DeployedTool>,
  problems: string[],
) {
  const found = new Map<string, Server>();
  for (const [name, known] of discovery) {
    const address = mcpServers[name];
    if (address) found.set(name, { ...known, name, address });
  }
  const offeredBy = (name: string) => {
    const server = found.get(name);
    return server?.state === "listed" ? server.tools.map((tool) => tool.name) : undefined;
  };
  for (const server of found.values()) {
    if (server.state !== "listed") continue;
    const path = `mcpServers.${server.name}.tools`;
    problems.push(...unknownNames(path, "tool", Object.keys(server.address.tools), offeredBy(server.name) ?? []));
    for (const tool of server.tools) {
      try {
        const deployed = mcpTool(server, tool.name, { ...declaredBy(tool), input: lenientInput(tool.inputSchema) });
        if (tools.has(deployed.spec.name)) throw new Error(`another tool is named ${deployed.spec.name}`);
        tools.set(deployed.spec.name, deployed);
      } catch (error) {
        problems.push(`${path}.${tool.name}: ${messageOf(error)}`);
      }
    }
  }
  const expandTool = (name: string): string[] | undefined => {
    const { server, tool } = splitToolName(name);
    if (server === undefined) return [name];
    if (found.get(server)?.state === "per account")
      return [tool === "*" ? anyToolOf(server) : mcpToolName(server, tool)];
    if (tool === "*") return offeredBy(server)?.map((each) => mcpToolName(server, each));
    return offeredBy(server)?.includes(tool) ? [mcpToolName(server, tool)] : undefined;
  };
  const expand = (name: string): string[] => {
    const names = expandTool(name);
    if (names) return names;
    const { server = "", tool } = splitToolName(name);
    if (tool === "*") return [];
    throw new Error(`the MCP server ${server} has no tool "${tool}". ${nearest(tool, offeredBy(server) ?? [])}`);
  };
  const serversOf = (names: readonly string[]) => [
    ...new Set(names.flatMap((name) => splitToolName(name).server ?? [])),
  ];
  return {
    servers: new Map([...found].map(([name, server]) => [name, toolServer(server)])),
    expand,
    expandTool,
    accountToolsAmong(names: readonly string[]) {
      const accountTools = serversOf(names)
        .filter((server) => found.get(server)?.state === "per account")
        .map((server) => ({
          server,
          names: [...new Set(names.filter((name) => splitToolName(name).server === server).flatMap(expand))],
        }));
      return accountTools.length > 0 ? { accountTools } : {};
    },
    /** Gives the reason if one of those tools is of a server that has not answered. */
    awaitedServer: (names: readonly string[]) =>
      serversOf(names).flatMap((name) => {
        const server = found.get(name);
        if (!server) return `The MCP server ${name} has not been asked yet.`;
        return server.state === "away" ? server.reason : [];
      })[0],
  };
}

const NAME_MAX = 64;
/** What is kept of a name that had to be changed, before its digest. */
const STEM_MAX = 55;

/** Function names on the wire have no dots, and are of limited length. */
function mcpToolName(server: string, tool: string): string {
  const name = `${server}__${tool}`;
  return name.length <= NAME_MAX && /^[\w-]+$/.test(name) ? name : `${stemOf(name)}_${sha256(name).slice(0, 8)}`;
}

const stemOf = (name: string) => name.replace(/[^\w-]/g, "_").slice(0, STEM_MAX);

const anyToolOf = (server: string) => `${stemOf(`${server}__`)}*`;

type Declared = Pick<ToolSpec, "description" | "effect" | "approval">;

/** MCP's own defaults hold: a tool that does not say otherwise changes things, and may destroy them. */
function declaredBy({ name, title, description, annotations }: ListedTool): Declared {
  const { readOnlyHint, idempotentHint, destructiveHint } = annotations ?? {};
  return {
    description: description ?? title ?? name,
    effect: readOnlyHint ? "read" : idempotentHint ? "idempotent" : "irreversible",
    approval: readOnlyHint || destructiveHint === false ? null : ONE_APPROVER,
  };
}

/** The config's rules come before what the server declares. */
function mcpTool({ name: server, address, ask }: Server, name: string, declared: Declared & { input: Schema }) {
  const { effect, approval, timeout, retries, auditFields } = {
    ...address,
    ...(Object.hasOwn(address.tools, name) && address.tools[name]),
  };
  const judged = effect ?? declared.effect;
  return assemble(mcpToolName(server, name), {
    ...{ description: declared.description, input: declared.input, timeout, retries, auditFields },
    effect: judged,
    approval: approval !== undefined ? approval : declared.approval,
    run: (input, { signal }, { credentials }) =>
      ask(credentials, (connection) => connection.call(name, input, signal, judged === "irreversible")),
  });
}

/** The user cannot mend a server's schema, so one that does not compile is left to that server to enforce. */
function lenientInput(schema: JsonObject): Schema {
  try {
    const input = toolInput({ ...schema, type: "object" });
    return { ...input, json: shownSchema(input.json) };
  } catch {
    return unchecked(shownSchema(schema));
  }
}

const unchecked = (json: JsonObject): Schema => ({ json, validate: async (input) => ({ input }) });

const listedInput = memoize(lenientInput);

/** An account's schemas are compiled only when their tools are called, since each task lists all of them. */
function toolServer(server: Server): ToolServer {
  const specOf = (tool: ListedTool): ToolSpec => {
    const { $schema, ...whole }: JsonObject = { ...tool.inputSchema, type: "object" };
    const shown = shownSchema(whole);
    const { spec } = mcpTool(server, tool.name, { ...declaredBy(tool), input: unchecked(shown) });
    const input = sameJson(shown, whole) ? undefined : { input: tool.inputSchema };
    return { ...spec, origin: { server: server.name, name: tool.name, ...input } };
  };
  return {
    rules: [server.address, ...Object.entries(server.address.tools).flat()].map(comparable),
    credentials: credentialsIn(server.address.headers, server.address.env),
    async list(access) {
      const { tools: listed, leftOut } = await server.ask(access, (connection) => connection.listTools());
      const tools = listed.flatMap((tool) => {
        try {
          return [specOf(tool)];
        } catch (error) {
          leftOut.push(`${singleLine(tool.name, 80)} (${messageOf(error)})`);
          return [];
        }
      });
      const strayRules = Object.keys(server.address.tools).filter((name) => !listed.some((tool) => tool.name === name));
      return { tools, leftOut, strayRules };
    },
    toolOf(spec, { name, input = spec.parameters }) {
      const validate: Schema["validate"] = (value) => listedInput(input).validate(value);
      return mcpTool(server, name, { ...spec, input: { json: spec.parameters, validate } });
    },
  };
}

function comparable(rules: string | Pick<ToolOverrides, "effect" | "approval">): Json {
  if (typeof rules === "string") return rules;
  const { effect, approval } = rules;
  return toJson({ effect, approval: typeof approval === "function" ? approval.toString() : approval });
}
