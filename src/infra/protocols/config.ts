import "../../runtime/protocols/deployment.ts";
import { z } from "zod";
import type { ConfigFeature } from "../config/feature.ts";
import { loadAllOptional } from "../core/optional.ts";

export const descriptionField = z.string().min(1).optional();

const agentSections = { description: descriptionField };
type OwnAgentSections = typeof agentSections;

declare module "../config/agent-schema.ts" {
  interface AgentSections extends OwnAgentSections {}
}

export const protocolsConfig: ConfigFeature = {
  agentSections,
  deploy: ({ settings: { agents }, folder }) => ({
    descriptions: new Map(
      Object.entries(agents).flatMap(([name, { description }]) => (description ? [[name, description]] : [])),
    ),
    loadSdk: (protocol, names) => loadAllOptional(names, protocol, folder),
  }),
};
