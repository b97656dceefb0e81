import type { AgentDefinition, ModelSettings } from "../../domain/agent/definition.ts";
import { providerOf } from "../../domain/agent/definition.ts";
import type { Finish, Reply } from "../../domain/agent/events.ts";
import type { ModelFailure } from "../../domain/agent/model-requests.ts";
import type { ModelRequest } from "../../domain/agent/request/message.ts";
import type { ReportedUsage, UsageMeter } from "../../domain/agent/usage.ts";
import { messageOf, PerdureError } from "../../domain/core/errors.ts";
import type { Json, JsonObject } from "../../domain/core/json.ts";
import type { Owned } from "../../domain/log/owner.ts";
import type { Priority } from "../../domain/task/events.ts";
import type { Needs } from "../../domain/task/needs.ts";
import type { Task } from "../../domain/task/task.ts";
import type { TranscriptionUsage } from "../../domain/transcription/commands.ts";
import type { VerifyCheck, VerifyContext } from "../tools/contract.ts";
import type { Deployment, Schema } from "../tools/deployment.ts";

export interface Completion {
  reply: Reply;
  finish: Finish;
  usage: ReportedUsage;
  /** How many tokens of the prompt the server says that it read, cached or not. */
  readTokens?: number;
}

export class ModelError extends Error {
  override readonly name = "ModelError";
  readonly failure: ModelFailure;

  constructor(kind: ModelFailure["kind"], message: string, http?: Omit<ModelFailure, "kind" | "message">) {
    super(message);
    this.failure = { kind, message, status: null, retryAfterMs: null, ...http };
  }
}

export interface DeployedModel {
  timeoutMs: number;
  retries: number;
  /** The most requests under way at once, in all processes together. */
  concurrency: number | null;
  /** The package that translates its requests, with its version. */
  adapter: string;
  /** Set where the config's own object decides which model answers, whatever a request names. */
  isFixed: boolean;
  /** The names of the credentials that its requests need. */
  credentials: readonly string[];
  /** Makes one attempt. It throws a `ModelError` that says whether another is worth making. */
  complete(request: ModelRequest, call: ModelCall): Promise<Completion>;
  /** Only a model at an OpenAI-compatible endpoint has it. It throws as `complete` does. */
  transcribe?(
    settings: ModelSettings,
    audio: Recording,
    call: Pick<ModelCall, "signal" | "credential">,
  ): Promise<Transcript>;
}

export interface ModelCall {
  signal: AbortSignal;
  onText(text: string): void;
  /** It is given the request's body as it is sent. */
  onSend?(body: string): void;
  meter?: UsageMeter;
  /** Gives the value of one of the model's `credentials`. */
  credential?(name: string): Promise<string>;
}

export interface ModelCredentials {
  forModel(task: Task, model: string, signal: AbortSignal): (name: string) => Promise<string>;
  /** The first of those credentials that a task with that owner would not get. */
  lackOf(owned: Owned, names: readonly string[]): Promise<{ name: string } | undefined>;
  /** How many models at the head of a chain come before a fallback whose credential the task lacks. */
  usableOf(owned: Owned, chain: readonly Pick<ModelSettings, "name">[]): Promise<number>;
}

export interface Recording {
  type: string;
  bytes: Buffer;
}

interface Transcript extends TranscriptionUsage {
  text: string;
}

/**
 * A task keeps the settings that it began with, unless the config has given the name to another provider, to which they
 * would mean nothing. If it began with no price, it takes the config's.
 */
export function currentModel(pinned: ModelSettings, { models, modelSettings }: Deployment): ModelSettings {
  const [deployed = pinned] = modelSettings.get(pinned.name) ?? [];
  const isOther =
    providerOf(deployed) !== providerOf(pinned) ||
    (models.get(pinned.name)?.isFixed && deployed.model !== pinned.model);
  return isOther ? deployed : { ...pinned, price: pinned.price ?? deployed.price };
}

export function failureOf(error: unknown): ModelFailure {
  return (error instanceof ModelError ? error : new ModelError("transient", messageOf(error))).failure;
}

export interface AnswerCode {
  result: Schema | undefined;
  checks: ReadonlyMap<string, VerifyCheck>;
  next: ((output: Json, context: VerifyContext) => unknown) | undefined;
  /** The source of `next`, from which a plan learns the stages that it names. */
  nextSource: string | undefined;
  timeoutMs: number;
}

/** The parts of an agent that cannot be logged. Features declare their own. */
export interface AgentCode {
  /** The code that checks answers, by the name of the stage, or under "" for an agent with no stages. */
  answers: ReadonlyMap<string, AnswerCode>;
  fields: ReadonlyMap<string, Schema>;
  /** The schema of a workflow's input. */
  input?: Schema | undefined;
  /** Migrates the state fields from the version `from` to the deployed one. */
  migrate(fields: JsonObject, from: number): { version: number; fields: JsonObject };

  /** The definitions with another model that tasks of some priorities get. */
  byPriority: ReadonlyMap<Priority, AgentDefinition>;
}

declare module "../tools/deployment.ts" {
  interface Deployment {
    agents: ReadonlyMap<string, AgentDefinition>;
    /** Agents whose tasks wait for an MCP server to say which tools it has, each with the reason. */
    waiting: ReadonlyMap<string, string>;
    /** The deployed names that a name in an agent's `tools` stands for. Undefined while they are not known. */
    expandTool(name: string): string[] | undefined;
    /** Those of an agent's tools that each task has to ask a server for. */
    accountToolsAmong(names: readonly string[]): Pick<AgentDefinition, "accountTools">;
    code: ReadonlyMap<string, AgentCode>;
    models: ReadonlyMap<string, DeployedModel>;
    /** Each model's settings, followed by those of its fallbacks. */
    modelSettings: ReadonlyMap<string, ModelSettings[]>;
  }
}

export function agentProblem({ agents }: Deployment, name: string): PerdureError | undefined {
  return agents.has(name) ? undefined : noSuchAgent(name, agents);
}

/** The definition that a new task of that priority gets. */
export function requireAgent(deployment: Deployment, name: string, priority: Priority): AgentDefinition {
  const agent = deployment.agents.get(name);
  if (!agent) throw agentProblem(deployment, name);
  return deployment.code.get(name)?.byPriority.get(priority) ?? agent;
}

function noSuchAgent(name: string, agents: Deployment["agents"]): PerdureError {
  const known = [...agents.keys()].join(", ") || "none";
  return new PerdureError(
    "NOT_FOUND",
    `There is no agent ${JSON.stringify(name.slice(0, 80))}. The agents are: ${known}.`,
  );
}

/** A task's state fields as the deployed code expects them. */
export function migratedFields(task: Task, agent: AgentDefinition, { code }: Deployment) {
  const version = agent.state?.version ?? 1;
  const fields = structuredClone(task.fields);
  return code.get(agent.name)?.migrate(fields, version) ?? { version, fields };
}

/** What an agent version needs and the deployment lacks. */
export function missingFrom(
  agent: AgentDefinition,
  { tools, servers, models, agents, code, waiting, expandTool }: Deployment,
  needs: Needs,
): string[] {
  if (needs === "nothing") return [];
  const missingTools = agent.tools
    .filter(({ name, origin }) => !origin && !tools.has(name))
    .map(({ name }) => `tool ${name}`);
  if (needs === "tools") return missingTools;
  // A workflow takes its tools from the code that is deployed.
  if (agent.workflow)
    return agents.get(agent.name)?.workflow && !waiting.has(agent.name) ? [] : [`workflow ${agent.name}`];
  const own = code.get(agent.name);
  const answers =
    agent.stages.length > 0 ? agent.stages : [{ name: "", verification: agent.verification, routed: false }];
  return [
    ...missingTools,
    ...(agent.accountTools ?? [])
      .filter(({ server }) => !servers.has(server))
      .map(({ server }) => `MCP server ${server}`),
    ...(agent.awaitedTools ?? []).filter((name) => !expandTool(name)).map((name) => `tool ${name}`),
    ...[...agent.models, ...(agent.transcribers ?? [])]
      .filter(({ name }) => !models.has(name))
      .map(({ name }) => `model ${name}`),

    ...answers.flatMap(({ name, verification, routed }) => [
      ...(verification?.checks ?? [])
        .filter((check) => !own?.answers.get(name)?.checks.has(check))
        .map((check) => `check ${check}`),
      ...(verification?.reviewer && !agents.has(verification.reviewer) ? [`agent ${verification.reviewer}`] : []),
      ...(routed && !own?.answers.get(name)?.next ? [`the next function of the stage ${name}`] : []),
    ]),
  ];
}
