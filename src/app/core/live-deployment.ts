import { messageOf } from "../../domain/core/errors.ts";
import { canonicalJson, sameJson } from "../../domain/core/json.ts";
import type { ResolvedConfig } from "../../infra/config-file/resolve.ts";
import { type Discovery, McpServers } from "../../infra/tools/mcp/servers.ts";
import type { Logger } from "../../runtime/core/logger.ts";
import type { Deployment } from "../../runtime/tools/deployment.ts";

/** The deployment in use. It follows the config, and the tools that the config's MCP servers offer. */
export class LiveDeployment {
  onChange = (): void => {};
  private deployment: Deployment;
  /** The MCP tools in the deployment. A server's latest tools are not among them if they do not fit the config. */
  private discovery: Discovery = new Map();
  private servers: { address: string; open: McpServers } | undefined;
  /** The MCP servers of earlier configs. Calls may still be running on them, so they are closed after a delay. */
  private readonly retired = new Set<McpServers>();
  private generatedSecrets: readonly string[] = [];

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
      Object.entries(mcpServers).map(([name, { command, args, env, cwd, url, headers, oauth, toolsPerAccount }]) => [
        name,
        command,
        args,
        env,
        cwd,
        url,
        headers,
        toolsPerAccount,
        oauth === undefined ? "if asked" : oauth !== null,
      ]),
    );
    const before = this.servers;
    const open = before?.address === address ? before.open : await McpServers.open(mcpServers);
    try {
      this.use(config, new Map(open.discovery));
    } catch (error) {
      if (open !== before?.open) await open.close();
      throw error;
    }
    if (open === before?.open) return;
    this.servers = { address, open };
    for (const name of open.discovery.keys()) this.warnOfLeftOut(open, name);
    open.watch((name) => open === this.servers?.open && this.refresh(open, name));
    if (!before) return;
    this.retired.add(before.open);
    setTimeout(() => this.retired.delete(before.open) && before.open.close(), worker.drainTimeout).unref();
  }

  /** Adds the data folder's secrets to those that are redacted. They are generated after the config is first loaded. */
  redact(generatedSecrets: readonly string[]): void {
    if (sameJson(generatedSecrets, this.generatedSecrets)) return;
    this.generatedSecrets = generatedSecrets;
    this.deployment = this.config.deployWith(this.discovery, generatedSecrets);
  }

  async close(): Promise<void> {
    await Promise.all([this.servers?.open, ...this.retired].map((servers) => servers?.close()));
  }

  private refresh(servers: McpServers, server: string): void {
    const found = servers.discovery.get(server);
    if (!found) return;
    this.warnOfLeftOut(servers, server);
    try {
      this.use(this.config, new Map(this.discovery).set(server, found));
    } catch (error) {
      const cause = messageOf(error);
      this.logger.warn({ server, cause }, "An MCP server's tools do not fit the config, so any earlier ones stay");
      this.explainWait(server, cause);
    }
  }

  /** Tasks that wait for the server would otherwise go on saying that it cannot be reached. */
  private explainWait(server: string, cause: string): void {
    const before = this.discovery.get(server);
    if (before?.state !== "away") return;
    const reasons = [...this.deployment.waiting].map(
      ([agent, reason]) => [agent, reason === before.reason ? cause : reason] as const,
    );
    this.discovery = new Map(this.discovery).set(server, { ...before, reason: cause });
    this.deployment = { ...this.deployment, waiting: new Map(reasons) };
  }

  private warnOfLeftOut({ discovery }: McpServers, server: string): void {
    const found = discovery.get(server);
    const tools = found?.state === "listed" ? found.leftOut : [];
    if (tools.length > 0) this.logger.warn({ server, tools }, "Some of an MCP server's tools cannot be used");
  }

  private use(config: ResolvedConfig, discovery: Discovery): void {
    const deployment = config.deployWith(discovery, this.generatedSecrets);
    for (const [agent, cause] of deployment.waiting)
      this.logger.warn({ agent, cause }, "An agent's tasks wait for an MCP server");
    [this.config, this.discovery, this.deployment] = [config, discovery, deployment];
    this.onChange();
  }
}
