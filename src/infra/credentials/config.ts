import type { OAuthClient } from "../../runtime/credentials/ports.ts";
import type { ConfigFeature } from "../config/feature.ts";
import { type McpAddress, oauthOf } from "../tools/schema.ts";

export const credentialsConfig: ConfigFeature = {
  secrets: ({ mcpServers }) => Object.values(mcpServers).flatMap(({ oauth }) => oauth?.clientSecret || []),
  deploy: ({ settings }) => ({
    publicUrl: settings.server.url,
    oauth: new Map(Object.entries(settings.mcpServers).flatMap(([name, address]) => oauthClient(name, address))),
  }),
};

/** The MCP SDK is slow to load, so that waits until the flow is needed. */
function oauthClient(name: string, address: McpAddress): [string, OAuthClient][] {
  const settings = oauthOf(address);
  if (!settings || address.url === undefined) return [];
  const server = { ...settings, url: address.url };
  const flow = () => import("../tools/mcp/oauth.ts");
  const client: OAuthClient = {
    url: server.url,
    per: settings.per,
    begin: async (...given) => (await flow()).begin(server, ...given),
    finish: async (...given) => (await flow()).finish(server, ...given),
    refresh: async (tokens) => (await flow()).refresh(server, tokens),
  };
  return [[name, client]];
}
