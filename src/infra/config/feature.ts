import type { z } from "zod";
import type { AgentDefinition } from "../../domain/agent/definition.ts";
import type { AgentCode } from "../../runtime/agent/deployment.ts";
import { HISTORY_TOOLS } from "../../runtime/agent/history-tools.ts";
import { STATE_TOOLS } from "../../runtime/agent/state-tools.ts";
import { DELEGATION_TOOLS } from "../../runtime/delegation/tools.ts";
import type { Builtin } from "../../runtime/tools/builtin.ts";
import type { Deployment } from "../../runtime/tools/deployment.ts";
import { WAIT_TOOLS } from "../../runtime/tools/wait-tools.ts";
import type { Environment } from "../core/environment.ts";
import type { AgentDeployContext } from "./deploy-agent.ts";
import type { AgentEntry, Settings } from "./schema.ts";

/** What a feature adds to the config. It declares the types of its sections in `Sections` and `AgentSections`. */
export interface ConfigFeature {
  sections?: z.ZodRawShape;
  /** Settings of each agent. */
  agentSections?: z.ZodRawShape;
  /** Further entries for `agents`, made from its own sections. `defaults` are an agent's settings where none are given. */
  agents?(settings: Settings, defaults: AgentEntry): [name: string, AgentEntry][];
  /** Its built-in tools. */
  tools?: Record<string, Builtin>;
  /** The tools and the models that an agent has through its settings of this feature. */
  toolsOf?(agent: AgentEntry): string[];
  modelsOf?(agent: AgentEntry): (string | undefined)[];
  /** The parts of its sections in which a key, token, secret or header is to be kept out of the log. */
  withSecrets?(settings: Settings): object[];
  /** Values that are kept out of the log whatever they look like. */
  secrets?(settings: Settings): string[];
  /** Finds the problems that the schema cannot, such as a name that refers to nothing. */
  problems?(settings: Settings): string[];
  /** Returns the feature's part of an agent's stored definition, and of the code that goes with it. */
  deployAgent?(
    definition: AgentDefinition,
    agent: AgentEntry,
    context: AgentDeployContext,
  ): { definition?: Partial<AgentDefinition>; code?: Partial<AgentCode> };
  deploy?(context: DeployContext): Partial<Deployment>;
}

export interface DeployContext extends Pick<Deployment, "tools" | "code"> {
  settings: Settings;
  environment: Environment;
  /** The folder against which relative paths are resolved. */
  folder: string;
  /** Every value that is to be kept out of the log. */
  secrets: string[];
  /** Builds each entry of a section. One that throws is reported under its path, which a function may give, and left out. */
  each<Entry, Built>(
    section: string | ((name: string, entry: Entry) => string),
    entries: Record<string, Entry>,
    build: (entry: Entry, name: string) => Built,
  ): Map<string, Built>;
}

export function builtinsOf({ features }: Settings): Record<string, Builtin> {
  return Object.assign(
    { ...STATE_TOOLS, ...WAIT_TOOLS, ...DELEGATION_TOOLS, ...HISTORY_TOOLS },
    ...features.map(({ tools }) => tools),
  );
}
