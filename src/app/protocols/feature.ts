import { agUiRoute } from "../../api/protocols/ag-ui/route.ts";
import { chatRoute } from "../../api/protocols/chat/route.ts";
import { mcpRoute } from "../../api/protocols/mcp/route.ts";
import { StartableFields } from "../../api/protocols/startable.ts";
import { PACKAGE } from "../../infra/core/package.ts";
import type { AppFeature } from "../core/feature.ts";

export const protocolsApp: AppFeature = {
  resolvers: [StartableFields],
  bind: () => ({
    routes: { "/ag-ui": agUiRoute, "/chat": chatRoute, "/mcp": (deps) => mcpRoute(deps, PACKAGE.version) },
  }),
};
