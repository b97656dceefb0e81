import { messageOf } from "../domain/errors.ts";
import { canonicalJson } from "../domain/json.ts";
import type { ResolvedConfig } from "../infra/config/resolve.ts";
import { McpServers } from "../infra/mcp/servers.ts";
import type { Deployment } from "../runtime/deployment.ts";
import type { Logger } from "../runtime/logger.ts";

/** The deployment in use. It follows the config, and the tools that the config's MCP servers offer. */
export class LiveDeployment {
  onChange = (): void => {};
  private deployment: Deployment;
  private servers: { address: string; open: McpServers } | undefined;
  /** Those of earlier configs. Calls may be running on them, so they are given time. */
  private readonly retired = new Set<McpServers>();

  constructor(
    private config: ResolvedConfig,
    private readonly logger: Logger,
  ) {
    this.deployment = config.deployment;
  }

  readonly current = (): Deployment => this.deployment;

  /** Throws, and changes nothing, if the config cannot be used. Servers whose addresses are as before keep running. */
  async load(config: ResolvedConfig): Promise<void> {
    const { mcpServers, worker } = config.settings;
    const address = canonicalJson(
      Object.entries(mcpServers).map(([name, { command, args, env, cwd, url, headers }]) => [
        name,
        command,
        args,
        env,
        cwd,
        url,
        headers,
      ]),
    );
    const before = this.servers;
    const open = before?.address === address ? before.open : await McpServers.open(mcpServers);
    try {
      this.use(config.deployWith(open.discovery));
    } catch (error) {
      if (open !== before?.open) await open.close();
      throw error;
    }
    this.config = config;
    if (open === before?.open) return;
    this.servers = { address, open };
    void open.watch(() => this.refresh(open));
    if (!before) return;
    this.retired.add(before.open);
    setTimeout(() => this.retired.delete(before.open) && before.open.close(), worker.drainTimeout).unref();
  }

  async close(): Promise<void> {
    await Promise.all([this.servers?.open, ...this.retired].map((servers) => servers?.close()));
  }

  private refresh(servers: McpServers): void {
    try {
      if (servers === this.servers?.open) this.use(this.config.deployWith(servers.discovery));
    } catch (error) {
      this.logger.warn(
        { cause: messageOf(error) },
        "An MCP server's tools no longer fit the config, so the earlier ones stay",
      );
    }
  }

  private use(deployment: Deployment): void {
    for (const [agent, cause] of deployment.unavailable)
      this.logger.warn({ agent, cause }, "An agent cannot start for now");
    this.deployment = deployment;
    this.onChange();
  }
}
