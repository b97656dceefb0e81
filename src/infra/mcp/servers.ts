import type { Tool } from "@modelcontextprotocol/sdk/types.js";
import { messageOf } from "../../domain/errors.ts";
import type { Json } from "../../domain/json.ts";
import { Bell, pause } from "../../runtime/async/bell.ts";
import type { Settings } from "../config/schema.ts";
import { SetupError } from "../setup-error.ts";
import type { McpConnection } from "./connection.ts";

export interface McpTool extends Tool {
  call(input: unknown, signal: AbortSignal): Promise<Json>;
}

/** Each server's tools, or why they are not known. */
export type Discovery = ReadonlyMap<string, McpTool[] | string>;

const RETRY_MS = 3000;

/** The servers of one config. Their tools are listed at the start, and again whenever they may have changed. */
export class McpServers {
  readonly discovery = new Map<string, McpTool[] | string>();
  private readonly connections = new Map<string, McpConnection>();
  private readonly stale = new Set<string>();
  private readonly bell = new Bell();
  private readonly stopping = new AbortController();

  /** A program that does not start is a fault of the config. A server that is away may come back, and is waited for. */
  static async open(settings: Settings["mcpServers"]): Promise<McpServers> {
    const servers = new McpServers();
    if (Object.keys(settings).length === 0) return servers;
    const { McpConnection } = await import("./connection.ts");
    for (const [name, address] of Object.entries(settings)) {
      const onNews = () => {
        servers.stale.add(name);
        servers.bell.ring();
      };
      servers.connections.set(name, new McpConnection(name, address, onNews));
    }
    await Promise.all(Object.keys(settings).map((name) => servers.list(name)));
    const failure = [...servers.discovery].find(
      ([name, found]) => typeof found === "string" && settings[name]?.command,
    );
    if (!failure) return servers;
    await servers.close();
    throw new SetupError(`mcpServers.${failure[0]}: ${failure[1]}`);
  }

  async watch(onChange: () => void): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      for (const name of [...this.stale]) {
        const before = JSON.stringify(this.discovery.get(name));
        await this.list(name);
        if (!signal.aborted && JSON.stringify(this.discovery.get(name)) !== before) onChange();
      }
      // Paced, since listing can start a server that dies, and starting one asks for a listing.
      await pause(this.stale.size > 0 ? RETRY_MS : 0, signal);
      if (this.stale.size === 0) await this.bell.wait(Infinity, signal);
    }
  }

  async close(): Promise<void> {
    this.stopping.abort();
    await Promise.all([...this.connections.values()].map((connection) => connection.close()));
  }

  private async list(name: string): Promise<void> {
    const connection = this.connections.get(name);
    if (!connection) return;
    this.stale.delete(name);
    try {
      const tools = await connection.listTools();
      this.discovery.set(
        name,
        tools.map((tool) => ({ ...tool, call: (input, signal) => connection.call(tool.name, input, signal) })),
      );
    } catch (error) {
      this.stale.add(name);
      if (!Array.isArray(this.discovery.get(name))) this.discovery.set(name, messageOf(error));
    }
  }
}
