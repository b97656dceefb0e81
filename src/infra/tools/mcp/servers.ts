import { messageOf } from "../../../domain/core/errors.ts";
import { backoffMs } from "../../../domain/core/time.ts";
import { SYSTEM_CLOCK } from "../../../runtime/core/clock.ts";
import { Notifier, pause } from "../../../runtime/core/notifier.ts";
import { SetupError } from "../../core/setup-error.ts";
import type { McpAddress } from "../schema.ts";
import type { McpAccounts, PublicTools } from "./accounts.ts";

/** What is known of a server's tools. One that lists them only with credentials may have others for each account. */
type Tools = PublicTools | { state: "away"; reason: string };

export type FoundServer = Tools & Pick<McpAccounts, "ask">;

export type Discovery = ReadonlyMap<string, FoundServer>;

interface Server {
  name: string;
  accounts: McpAccounts;
  /** It is notified when the server's tools may have changed. */
  toolsChanged: Notifier;
  firstListing?: Promise<boolean>;
}

const RETRY_MS = 3000;
/** The longest pause before a server that may have failed for another reason is asked again without credentials. */
const DOUBT_MAX_MS = 3600_000;
/** How long a server at a URL may hold up the start. */
const START_WAIT_MS = 10_000;

/** The servers of one config. Their tools are listed at the start, and again whenever they may have changed. */
export class McpServers {
  readonly discovery = new Map<string, FoundServer>();
  private readonly servers: Server[] = [];
  private readonly stopping = new AbortController();

  /**
   * Throws if a server's command cannot be run. A program that starts and then exits is retried like a server at a URL.
   */
  static async open(settings: Record<string, McpAddress>): Promise<McpServers> {
    const servers = new McpServers();
    if (Object.keys(settings).length === 0) return servers;
    const { McpAccounts } = await import("./accounts.ts");
    await Promise.all(
      Object.entries(settings).map(async ([name, address]) => {
        const [toolsChanged, listed] = [new Notifier(SYSTEM_CLOCK), new Notifier(SYSTEM_CLOCK)];
        const server: Server = {
          name,
          toolsChanged,
          accounts: new McpAccounts(name, address, toolsChanged.notify),
        };
        servers.servers.push(server);
        servers.note(server, { state: "away", reason: `The MCP server ${name} has not answered yet.` });
        server.firstListing = servers.list(server).finally(listed.notify);
        await listed.wait(address.command ? Infinity : START_WAIT_MS);
      }),
    );
    const failure = servers.servers.find(({ accounts }) => accounts.cannotSpawn);
    if (!failure) return servers;
    const found = servers.discovery.get(failure.name);
    await servers.close();
    throw new SetupError(`mcpServers.${failure.name}: ${found?.state === "away" ? found.reason : "it cannot be run."}`);
  }

  /** Each server is followed by itself, so that one that hangs holds up no other. */
  watch(onChange: (name: string) => void): void {
    for (const server of this.servers) void this.follow(server, onChange);
  }

  async close(): Promise<void> {
    this.stopping.abort();
    await Promise.all(this.servers.map(({ accounts }) => accounts.close()));
  }

  private async follow(server: Server, onChange: (name: string) => void): Promise<void> {
    const { signal } = this.stopping;
    const found = () => JSON.stringify({ ...this.discovery.get(server.name), doubt: undefined });
    let known = found();
    let doubts = 0;
    let listed = await server.firstListing;
    while (!signal.aborted) {
      if (found() !== known) onChange(server.name);
      known = found();
      const latest = this.discovery.get(server.name);
      if (latest?.state === "per account" && latest.doubt === undefined) return;
      if (latest?.state === "per account")
        await pause(SYSTEM_CLOCK, backoffMs(doubts++, RETRY_MS, DOUBT_MAX_MS), signal);
      // The pause prevents a tight loop: listing can start a server that dies, and each start asks for a new listing.
      await pause(SYSTEM_CLOCK, RETRY_MS, signal);
      if (listed) await server.toolsChanged.wait(Infinity, signal);
      listed = await this.list(server);
    }
  }

  /** A failure does not undo what is known, since open tasks have that in their versions. */
  private async list(server: Server): Promise<boolean> {
    const tools = await server.accounts
      .publicTools()
      .catch((error): Tools => ({ state: "away", reason: messageOf(error) }));
    const known = this.discovery.get(server.name)?.state;
    if (tools.state === "listed" || tools.state === known || known === "away") this.note(server, tools);
    return tools.state === "listed";
  }

  private note({ name, accounts }: Server, tools: Tools): void {
    this.discovery.set(name, { ...tools, ask: (access, request) => accounts.ask(access, request) });
  }
}
