import { LRUCache } from "lru-cache";
import { type AgentDefinition, type agentEvents, agentStream, versionOf } from "../../domain/agent/definition.ts";
import type { Actor } from "../../domain/core/actor.ts";
import { PerdureError } from "../../domain/core/errors.ts";
import { singleLine } from "../../domain/core/text.ts";
import { CorruptLogError } from "../../domain/log/envelope.ts";
import { isName } from "../../domain/log/streams.ts";
import type { Clock } from "../core/clock.ts";
import type { Log } from "../log/log.ts";

export const CONFIG_ACTOR: Actor = { id: "perdure:config" };

/** Agent definitions in the log, each stored once under its digest. */
export class AgentVersions {
  private readonly registered = new WeakMap<AgentDefinition, Promise<string>>();
  private readonly loaded = new LRUCache<string, AgentDefinition>({
    max: 500,
    ignoreFetchAbort: true,
    fetchMethod: (version) => this.read(version),
  });

  constructor(
    private readonly log: Log,
    private readonly clock: Clock,
  ) {}

  /** The event types, including the fields that features add to a definition. */
  private get events() {
    return this.log.domain.events as typeof agentEvents;
  }

  register(definition: AgentDefinition): Promise<string> {
    const known = this.registered.get(definition);
    if (known) return known;
    const registering = this.write(definition);
    this.registered.set(definition, registering);
    registering.catch(() => this.registered.delete(definition));
    return registering;
  }

  /** This always gives the logged copy. Requests point into it, so even its key order must be the log's. */
  get(version: string): Promise<AgentDefinition> {
    return this.loaded.forceFetch(version);
  }

  /** Like `get`, for a version that a caller names and that may not exist. */
  async require(version: string): Promise<AgentDefinition> {
    if (isName(version) && (await this.log.has(agentStream(version)))) return this.get(version);
    throw new PerdureError("NOT_FOUND", `There is no agent version "${singleLine(version, 80)}".`);
  }

  private async write(definition: AgentDefinition): Promise<string> {
    const version = versionOf(definition);

    const data = { agent: definition.name, version };
    const event = {
      type: "AgentVersionRegistered",
      data,
      content: definition,
      at: this.clock.now(),
      actor: CONFIG_ACTOR,
    };
    await this.log.appendFirst(this.events, agentStream(version), event);
    return version;
  }

  private async read(version: string): Promise<AgentDefinition> {
    const stream = agentStream(version);
    const stored = await this.log.find(stream, 0);
    const definition = stored && (await this.log.open(this.events, stored)).content;
    if (!definition) throw new CorruptLogError({ stream, revision: 0 }, "the agent version is missing");
    return definition;
  }
}
