import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport, StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import {
  type CallToolResult,
  CallToolResultSchema,
  ListToolsResultSchema,
  ErrorCode as McpCode,
  McpError,
  type Tool,
  ToolListChangedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { messageOf } from "../../domain/errors.ts";
import type { Json } from "../../domain/json.ts";
import { MAX_TIMER_MS } from "../../runtime/async/bell.ts";
import { NotSentError, ToolError } from "../../runtime/tools/contract.ts";
import type { McpAddress } from "../config/tool-schema.ts";
import { connectionFailure } from "../http/exchange.ts";
import { PACKAGE } from "../package.ts";
import { scrubber, secretHeaders, secretsAmong } from "../secrets.ts";

const CONNECT_TIMEOUT_MS = 60_000;
const PING_TIMEOUT_MS = 5000;
const PAGES_MAX = 1000;
/** Errors that say that the server did not run the tool. */
const REFUSALS: number[] = [McpCode.InvalidRequest, McpCode.MethodNotFound, McpCode.InvalidParams];

/** One MCP server. It is connected when needed, and again after it has gone. */
export class McpConnection {
  private connecting: Promise<Client> | undefined;
  private closed = false;
  private readonly scrub: (text: string) => string;

  /** `onNews`: the server's tools may have changed. */
  constructor(
    private readonly name: string,
    private readonly settings: McpAddress,
    private readonly onNews: () => void,
  ) {
    const query = settings.url === undefined ? [] : secretsAmong(new URL(settings.url).searchParams);
    this.scrub = scrubber([
      ...secretHeaders(settings.headers),
      ...secretsAmong(Object.entries(settings.env)),
      ...query,
    ]);
  }

  async listTools(): Promise<Tool[]> {
    const tools: Tool[] = [];
    let cursor: string | undefined;
    for (let pages = 0; pages < PAGES_MAX; pages++) {
      const page = await this.ask((client) =>
        client.request({ method: "tools/list", params: { cursor } }, ListToolsResultSchema),
      );
      tools.push(...page.tools);
      cursor = page.nextCursor;
      if (!cursor) return tools;
    }
    throw new Error(`The MCP server ${this.name} lists its tools on more than ${PAGES_MAX} pages.`);
  }

  async call(name: string, input: unknown, signal: AbortSignal): Promise<Json> {
    const request = { method: "tools/call", params: { name, arguments: Object(input) } } as const;
    const result = await this.ask((client) =>
      client.request(request, CallToolResultSchema, { signal, timeout: MAX_TIMER_MS }),
    );
    const text = this.scrub(textOf(result));
    if (result.isError) throw new ToolError(text || "The tool failed.");
    return text;
  }

  async close(): Promise<void> {
    this.closed = true;
    await (await this.connecting?.catch(() => undefined))?.close();
  }

  /** A request is sent again only when the server has said that it did not take it, as it does with a stale session. */
  private async ask<T>(request: (client: Client) => Promise<T>, isRepeat = false): Promise<T> {
    const connecting = this.client();
    const client = await connecting;
    try {
      return await request(client);
    } catch (error) {
      const status = error instanceof StreamableHTTPError ? (error.code ?? 0) : 0;
      const message = this.scrub(`The MCP server ${this.name}: ${messageOf(error)}`);
      const neverSent = error instanceof TypeError && connectionFailure(error, "") instanceof NotSentError;
      if (status === 400 || status === 404 || neverSent) {
        // Its other requests are left to end by themselves.
        if (this.connecting === connecting) this.connecting = undefined;
        setTimeout(() => client.close().catch(() => {}), PING_TIMEOUT_MS).unref();
        if (!isRepeat) return this.ask(request, true);
      }
      if (neverSent) throw new NotSentError(message);
      const refused = (status >= 400 && status < 500) || (error instanceof McpError && REFUSALS.includes(error.code));
      throw refused ? new ToolError(message) : new Error(message);
    }
  }

  private client(): Promise<Client> {
    if (this.closed) return Promise.reject(new NotSentError(`The MCP server ${this.name} is no longer in use.`));
    if (this.connecting) return this.connecting;
    const forget = () => {
      if (this.connecting === connecting) this.connecting = undefined;
    };
    const connecting = this.connect(forget);
    connecting.catch(forget);
    this.connecting = connecting;
    return connecting;
  }

  private async connect(onClose: () => void): Promise<Client> {
    const { command = "", args, env, cwd, url, headers } = this.settings;
    const client = new Client({
      name: "perdure",
      version: PACKAGE.version,
    });
    // The SDK gives a child only HOME, LOGNAME, PATH, SHELL, TERM and USER, beside `env`.
    const stdio =
      url === undefined
        ? new StdioClientTransport({ command, args, env, cwd, stderr: "pipe", maxBufferSize: 64 * 1024 * 1024 })
        : undefined;
    let complaint = "";
    stdio?.stderr?.on("data", (text) => {
      complaint = `${complaint}${text}`.slice(-1000);
    });
    try {
      await client.connect(
        stdio ?? new StreamableHTTPClientTransport(new URL(url ?? ""), { requestInit: { headers } }),
        { timeout: CONNECT_TIMEOUT_MS },
      );
    } catch (error) {
      await client.close();
      const cause = messageOf(error instanceof Error && error.cause ? error.cause : error);
      throw new NotSentError(
        this.scrub(`Cannot connect to the MCP server ${this.name}: ${cause}. ${complaint}`.trim()),
      );
    }
    client.onclose = onClose;
    if (!stdio) client.onerror = this.closeIfGone(client);
    client.setNotificationHandler(ToolListChangedNotificationSchema, this.onNews);
    this.onNews();
    return client;
  }

  /** When an answer's stream breaks, the SDK lets the request wait for ever. Closing the client ends it. */
  private closeIfGone(client: Client): (error: Error) => void {
    let pinging = false;
    return (error) => {
      if (pinging || !error.message.includes("stream disconnected")) return;
      pinging = true;
      client.ping({ timeout: PING_TIMEOUT_MS }).then(
        () => {
          pinging = false;
        },
        () => client.close().catch(() => {}),
      );
    };
  }
}

/** A model is sent only text, so other content is named and left out. */
function textOf({ content, structuredContent }: CallToolResult): string {
  const parts = content.map((part) => {
    if (part.type === "text") return part.text;
    if (part.type === "resource_link") return `[${part.name}: ${part.uri}]`;
    if (part.type !== "resource") return `[${part.mimeType}, not shown]`;
    return "text" in part.resource ? part.resource.text : `[${part.resource.uri}, not shown]`;
  });
  return parts.length === 0 && structuredContent ? JSON.stringify(structuredContent) : parts.join("\n");
}
