import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ErrorCode, McpError, ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { messageOf } from "../../../domain/core/errors.ts";
import { PACKAGE } from "../../core/package.ts";
import { hasErrorCode } from "../../core/setup-error.ts";
import { networkCause } from "../../http/exchange.ts";
import type { McpAddress } from "../schema.ts";
import { httpTransport } from "./http-transport.ts";
import { stdioTransport } from "./stdio-transport.ts";

const CONNECT_TIMEOUT_MS = 60_000;
const PING_TIMEOUT_MS = 5000;
const GATEWAY_ERRORS = [502, 503, 504];
const SPAWN_ERRORS = ["ENOENT", "ENOTDIR", "EACCES"];

/** `silent`: it may only be busy. `refused`: it is there, and answered with an HTTP error. */
type Pong = "answered" | "silent" | "refused" | "away";

/** A server's address, with each credential replaced by its value. */
export type SessionAddress = Omit<McpAddress, "env" | "headers"> & Record<"env" | "headers", Record<string, string>>;

/** One session with an MCP server, which all calls with the same credentials share. */
export class McpSession {
  /** Set once it takes no new requests. */
  retired = false;
  /** Something has gone wrong since the server last answered a ping, so it may have left. */
  needsPing = false;
  /** Its program does not exist, or may not be run. */
  cannotSpawn = false;
  private requests = 0;
  private readonly client = new Client({ name: "perdure", version: PACKAGE.version });

  /** `onToolsChanged` is called when the server's tools may have changed. */
  async connect(
    { command = "", args, env, cwd, url, headers }: SessionAddress,
    onToolsChanged: () => void,
  ): Promise<void> {
    const { client } = this;
    const onBreak = () => {
      this.needsPing = true;
    };
    // The SDK gives a child only HOME, LOGNAME, PATH, SHELL, TERM and USER, beside `env`.
    const transport =
      url === undefined ? stdioTransport({ command, args, env, cwd }) : httpTransport(url, headers, onBreak);
    let stderr = "";
    if ("stderr" in transport) {
      transport.stderr?.on("data", (text) => {
        stderr = `${stderr}${text}`.slice(-1000);
      });
    }
    try {
      await client.connect(transport, { timeout: CONNECT_TIMEOUT_MS });
    } catch (error) {
      this.cannotSpawn = url === undefined && hasErrorCode(error, SPAWN_ERRORS);
      await this.close();
      throw new Error(`${messageOf(networkCause(error))}. ${stderr}`.trim(), { cause: error });
    }
    client.onclose = () => {
      this.retired = true;
    };
    client.setNotificationHandler(ToolListChangedNotificationSchema, onToolsChanged);
    onToolsChanged();
  }

  async use<T>(request: (client: Client) => Promise<T>): Promise<T> {
    this.requests++;
    try {
      return await request(this.client);
    } finally {
      this.requests--;
      if (this.retired && this.requests === 0) this.close().catch(() => {});
    }
  }

  /** Pings after a refusal that may mean a stale session, and retires the session if it is stale. */
  isStale(): Promise<boolean> {
    return this.retireIf(["refused", "away"]);
  }

  /** Pings before a request, and retires the session if the server has gone away. */
  hasLeft(): Promise<boolean> {
    return this.retireIf(this.needsPing ? ["away", "silent"] : ["away"]);
  }

  /** A retired session's other requests are left to end by themselves. */
  private retireIf(signs: Pong[]): Promise<boolean> {
    return this.use(async () => {
      const first = await this.ping();
      // The first may only have met a kept connection that had been closed.
      const pong = first === "away" ? await this.ping() : first;
      this.needsPing = false;
      this.retired ||= signs.includes(pong);
      return this.retired;
    });
  }

  private async ping(): Promise<Pong> {
    try {
      await this.client.ping({ timeout: PING_TIMEOUT_MS });
      return "answered";
    } catch (error) {
      if (error instanceof StreamableHTTPError) return GATEWAY_ERRORS.includes(error.code ?? 0) ? "away" : "refused";
      if (error instanceof McpError && error.code === ErrorCode.RequestTimeout) return "silent";
      // A server that does not know pings has answered all the same.
      return error instanceof TypeError ? "away" : "answered";
    }
  }

  close(): Promise<void> {
    this.retired = true;
    return this.client.close();
  }
}
