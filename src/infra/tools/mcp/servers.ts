import { messageOf } from "../../../domain/core/errors.ts";
import { SYSTEM_CLOCK } from "../../../runtime/core/clock.ts";
import { Notifier } from "../../../runtime/core/notifier.ts";
import type { CredentialAccess, CredentialLender } from "../../../runtime/credentials/ports.ts";
import { SetupError } from "../../core/setup-error.ts";
import type { McpAddress } from "../schema.ts";
import type { McpAccounts } from "./accounts.ts";
import type { ListedTool } from "./listing.ts";

export interface McpTool extends ListedTool {
  call(input: unknown, signal: AbortSignal, pingFirst: boolean, credentials: CredentialAccess): Promise<unknown>;
}

/** Each server's tools, or why they are not known. */
export type Discovery = ReadonlyMap<string, McpTool[] | string>;

/** The tools of the servers that have listed theirs, without the means to call them. */
export type Listings = Record<string, ListedTool[]>;

interface Server {
  name: string;
  accounts: McpAccounts;
  /** It is notified when a listing that has failed may succeed. */
  retry: Notifier;
  /** It is notified when the server's tools may have changed. */
  toolsChanged: Notifier;
  firstListing?: Promise<boolean>;
}

const RETRY_MS = 3000;
/** How long a server at a URL may hold up the start. */
const START_WAIT_MS = 10_000;

/** The servers of one config. Their tools are listed at the start, and again whenever they may have changed. */
export class McpServers {
  readonly discovery = new Map<string, McpTool[] | string>();
  /** By server, the tools that it lists and that cannot be used. */
  readonly leftOut = new Map<string, string[]>();
  private readonly servers: Server[] = [];
  private readonly stopping = new AbortController();

  private constructor(private lender: CredentialLender | undefined) {}

  /**
   * Throws if a server's command cannot be run. A program that starts and then exits is retried like a server at a URL.
   */
  static async open(settings: Record<string, McpAddress>, lender?: CredentialLender): Promise<McpServers> {
    const servers = new McpServers(lender);
    if (Object.keys(settings).length === 0) return servers;
    const { McpAccounts } = await import("./accounts.ts");
    await Promise.all(
      Object.entries(settings).map(async ([name, address]) => {
        const [toolsChanged, listed] = [new Notifier(SYSTEM_CLOCK), new Notifier(SYSTEM_CLOCK)];
        const server: Server = {
          name,
          toolsChanged,
          retry: new Notifier(SYSTEM_CLOCK),
          accounts: new McpAccounts(name, address, toolsChanged.notify),
        };
        servers.servers.push(server);
        servers.discovery.set(name, `The MCP server ${name} has not answered yet.`);
        server.firstListing = servers.list(server).finally(listed.notify);
        await listed.wait(address.command ? Infinity : START_WAIT_MS);
      }),
    );
    const failure = servers.servers.find(({ accounts }) => accounts.cannotSpawn);
    if (!failure) return servers;
    await servers.close();
    throw new SetupError(`mcpServers.${failure.name}: ${servers.discovery.get(failure.name)}`);
  }

  /** Each server is followed by itself, so that one that hangs holds up no other. */
  watch(onChange: (name: string) => void): void {
    for (const server of this.servers) void this.follow(server, onChange);
  }

  /** Tries again at once to list the tools of the servers that lack credentials. */
  retryWith(lender: CredentialLender): void {
    this.lender = lender;
    for (const { name, retry, accounts } of this.servers)
      if (accounts.credentials.length > 0 && !Array.isArray(this.discovery.get(name))) retry.notify();
  }

  /** Whether a server's tools are not known, and it needs credentials. */
  lacksCredentials(name: string): boolean {
    const { accounts } = this.servers.find((server) => server.name === name) ?? {};
    return accounts?.listsOnlyWithCredentials === true && !Array.isArray(this.discovery.get(name));
  }

  async close(): Promise<void> {
    this.stopping.abort();
    await Promise.all(this.servers.map(({ accounts }) => accounts.close()));
  }

  private async follow(server: Server, onChange: (name: string) => void): Promise<void> {
    const { signal } = this.stopping;
    const found = () => JSON.stringify(this.discovery.get(server.name));
    let known = found();
    let listed = await server.firstListing;
    while (!signal.aborted) {
      if (found() !== known) onChange(server.name);
      known = found();
      // The pause prevents a tight loop: listing can start a server that dies, and each start asks for a new listing.
      await server.retry.wait(RETRY_MS, signal);
      if (listed) await server.toolsChanged.wait(Infinity, signal);
      listed = await this.list(server);
    }
  }

  private async list({ name, accounts }: Server): Promise<boolean> {
    try {
      const { tools, leftOut } = await accounts.listTools(this.lender);
      this.lender?.lacking.delete(name);
      this.discovery.set(
        name,
        tools.map((tool) => ({
          ...tool,
          call: (input, signal, pingFirst, credentials) =>
            accounts.ask(credentials, (connection) => connection.call(tool.name, input, signal, pingFirst)),
        })),
      );
      this.leftOut.set(name, leftOut);
      return true;
    } catch (error) {
      if (!Array.isArray(this.discovery.get(name))) this.discovery.set(name, messageOf(error));
      return false;
    }
  }
}
