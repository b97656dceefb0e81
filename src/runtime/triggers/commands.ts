import { randomUUID } from "node:crypto";
import { badInput, PerdureError } from "../../domain/core/errors.ts";
import type { Json } from "../../domain/core/json.ts";
import { type Instant, isoTime } from "../../domain/core/time.ts";
import { isName } from "../../domain/log/streams.ts";
import { defineTrigger, removeTrigger, type TriggerDefinition } from "../../domain/triggers/commands.ts";
import type { NewTriggerEvent } from "../../domain/triggers/events.ts";
import type { Trigger } from "../../domain/triggers/state.ts";
import { requireAgent } from "../agent/deployment.ts";
import type { Caller } from "../task/caller.ts";
import type { WebhookRequest } from "./contract.ts";
import { findTrigger, requireTrigger, storeDefinition } from "./definitions.ts";
import type { TriggerDeps } from "./dependencies.ts";
import { type AcceptedDelivery, Intake } from "./intake.ts";
import { changeTrigger } from "./runs.ts";
import { receiveWebhook } from "./webhooks.ts";

/** What callers can do to triggers. */
export class TriggerCommands {
  private readonly intake: Intake;

  constructor(private readonly deps: TriggerDeps) {
    this.intake = new Intake(deps);
  }

  find(name: string): Promise<Trigger | undefined> {
    return findTrigger(this.deps, name);
  }

  async names(): Promise<string[]> {
    const logged = await this.deps.views.triggers(true);
    return [...new Set([...this.deps.deployment().triggers.keys(), ...logged.map(({ name }) => name)])].sort();
  }

  backlog(name: string): Promise<number> {
    return this.deps.views.backlog(name);
  }

  /** Repeating the same definition changes nothing. Another definition under a name that is taken needs `replace`. */
  async create({ actor }: Caller, name: string, definition: TriggerDefinition, replace: boolean): Promise<Trigger> {
    const { deployment, clock, keyring } = this.deps;
    const { agent, at, after, priority } = definition.rules;
    if (!isName(name)) throw badInput("A trigger's name has 1 to 64 letters, digits, _ or -.");
    for (const each of [agent, after?.agent ?? agent]) requireAgent(deployment(), each, priority);
    if (at !== null && at <= clock.now()) throw badInput(`at: ${isoTime(at)} has passed.`);
    this.refuseConfigured(name);
    const subjectRef = definition.subject === null ? null : (await keyring.ensure(definition.subject)).ref;
    return storeDefinition(this.deps, name, definition, actor, (existing) => {
      if (replace || defineTrigger(existing, definition, subjectRef, clock.now()).length === 0) return true;
      throw new PerdureError(
        "CONFLICT",
        `There is another trigger named ${name}. Choose another name, or ask to replace it.`,
      );
    });
  }

  async change(
    { actor }: Caller,
    name: string,
    decide: (trigger: Trigger, now: Instant) => NewTriggerEvent[],
  ): Promise<Trigger> {
    const before = await requireTrigger(this.deps, name);
    return (await changeTrigger(this.deps, name, actor, (trigger = before, now) => decide(trigger, now))) ?? before;
  }

  async remove(caller: Caller, name: string): Promise<void> {
    this.refuseConfigured(name);
    await this.change(caller, name, removeTrigger);
  }

  async fire({ actor }: Caller, name: string, payload: Json, idempotencyKey: string | null): Promise<AcceptedDelivery> {
    const trigger = await requireTrigger(this.deps, name);
    const key = idempotencyKey === null ? randomUUID() : JSON.stringify([actor.id, actor.onBehalfOf, idempotencyKey]);
    const { subjectRef } = trigger.rules;
    return this.intake.receive(name, trigger, { reason: "manual", key, actor, subjectRef, payload });
  }

  receive(name: string, request: WebhookRequest) {
    return receiveWebhook(this.deps, this.intake, name, request);
  }

  private refuseConfigured(name: string): void {
    if (this.deps.deployment().triggers.has(name))
      throw new PerdureError("CONFLICT", `The trigger ${name} is in the config. Change it there.`);
  }
}
