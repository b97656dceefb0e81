import type { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ErrorCode as McpCode, McpError } from "@modelcontextprotocol/sdk/types.js";
import { messageOf } from "../../../domain/core/errors.ts";
import { scrubber } from "../../../domain/redaction/secrets.ts";
import { MAX_TIMER_MS } from "../../../runtime/core/clock.ts";
import { ServerAwayError, ToolError } from "../../../runtime/tools/contract.ts";
import { textWithFiles } from "../../../runtime/tools/files.ts";
import { secretHeaders, secretsAmong } from "../../core/secrets.ts";
import { wasNeverSent } from "../../http/exchange.ts";
import { type Listing, listingOf, pageSchema } from "./listing.ts";
import { filesOf, resultSchema, textOf } from "./results.ts";
import { McpSession, type SessionAddress } from "./session.ts";

const PAGES_MAX = 1000;
/** Errors that say that the server did not run the tool. */
const REFUSALS: number[] = [McpCode.InvalidRequest, McpCode.MethodNotFound, McpCode.InvalidParams];

/** What lay behind a connection's errors. It is kept apart from them, since it may quote a secret. */
const causes = new WeakMap<object, unknown>();

function markedBy(cause: unknown, error: Error): Error {
  causes.set(error, cause);
  return error;
}

const causeOf = (error: unknown) => (error instanceof Error ? causes.get(error) : undefined);
const statusOf = (cause: unknown) => (cause instanceof StreamableHTTPError ? (cause.code ?? 0) : 0);

/** Whether a connection's error says that the server turned down its credentials. */
export const isUnauthorized = (error: unknown): boolean => statusOf(causeOf(error)) === 401;

/** Whether it says that the server cannot be reached, is busy or is failing, which no credential would change. */
export function isOutage(error: unknown): boolean {
  const cause = causeOf(error);
  const isTimeout = cause instanceof McpError && cause.code === McpCode.RequestTimeout;
  return cause instanceof TypeError || isTimeout || [404, 408, 429].includes(statusOf(cause)) || statusOf(cause) >= 500;
}

/** One MCP server, under one set of credentials. It is connected when needed, and again after it has gone. */
export class McpConnection {
  private current: { session: McpSession; connected: Promise<void> } | undefined;
  private closed = false;
  private readonly scrub: (text: string) => string;

  /** `onToolsChanged` is called when the server's tools may have changed. */
  constructor(
    private readonly name: string,
    private readonly settings: SessionAddress,
    private readonly onToolsChanged: () => void,
  ) {
    const query = settings.url === undefined ? [] : secretsAmong(new URL(settings.url).searchParams);
    this.scrub = scrubber([
      ...secretHeaders(settings.headers),
      ...secretsAmong(Object.entries(settings.env)),
      ...query,
    ]);
  }

  get cannotSpawn(): boolean {
    return this.current?.session.cannotSpawn ?? false;
  }

  async listTools(): Promise<Listing> {
    const pages: unknown[][] = [];
    let cursor: string | undefined;
    while (pages.length < PAGES_MAX) {
      const page = await this.ask((client) => client.request({ method: "tools/list", params: { cursor } }, pageSchema));
      pages.push(page.tools ?? []);
      if (!page.nextCursor || page.nextCursor === cursor) return listingOf(pages.flat());
      cursor = page.nextCursor;
    }
    throw new Error(`The MCP server ${this.name} lists its tools on more than ${PAGES_MAX} pages.`);
  }

  /** `pingFirst` is for irreversible calls, whose outcome would be unknown if the server had just gone away. */
  async call(name: string, input: unknown, signal: AbortSignal, pingFirst = false): Promise<unknown> {
    const request = { method: "tools/call", params: { name, arguments: input } } as const;
    const result = await this.ask((client) => {
      if (signal.aborted) throw new ServerAwayError(`The MCP server ${this.name} did not connect in time.`);
      return client.request(request, resultSchema, { signal, timeout: MAX_TIMER_MS });
    }, pingFirst);
    const text = this.scrub(textOf(result));
    if (result.isError) throw new ToolError(text || "The tool failed.");
    return textWithFiles(text, filesOf(result));
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.current?.session.close();
  }

  /** A request is sent again only when the server has said that it did not take it, as it does with a stale session. */
  private async ask<T>(request: (client: Client) => Promise<T>, pingFirst = false, isRepeat = false): Promise<T> {
    const session = await this.liveSession(pingFirst);
    try {
      return await session.use(request);
    } catch (error) {
      if (error instanceof ServerAwayError) throw error;
      const status = statusOf(error);
      // Servers use both for a session that they do not know, and for a fault of this one request.
      const isStale = (status === 400 || status === 404) && (await session.isStale());
      if (isStale && !isRepeat) return this.ask(request, false, true);

      const cause = error instanceof TypeError && error.cause ? error.cause : error;
      const message = this.scrub(`The MCP server ${this.name}: ${messageOf(cause)}`);
      const refused = (status >= 400 && status < 500) || (error instanceof McpError && REFUSALS.includes(error.code));
      if (refused) throw markedBy(error, new ToolError(message));
      session.needsPing = this.settings.url !== undefined;
      const neverSent = error instanceof TypeError && wasNeverSent(error);
      throw markedBy(error, neverSent ? new ServerAwayError(message) : new Error(message));
    }
  }

  private async liveSession(pingFirst: boolean): Promise<McpSession> {
    const session = await this.session();
    const checks = session.needsPing || (pingFirst && this.settings.url !== undefined);
    return checks && (await session.hasLeft()) ? this.session() : session;
  }

  private async session(): Promise<McpSession> {
    if (this.closed) throw new ServerAwayError(`The MCP server ${this.name} is no longer in use.`);
    if (!this.current || this.current.session.retired) {
      const session = new McpSession();
      this.current = { session, connected: session.connect(this.settings, this.onToolsChanged) };
    }
    const { session, connected } = this.current;
    await connected.catch((error) => {
      const message = this.scrub(`Cannot connect to the MCP server ${this.name}: ${messageOf(error)}`);
      throw markedBy(error.cause, new ServerAwayError(message));
    });
    return session;
  }
}
