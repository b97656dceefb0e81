import { randomUUID } from "node:crypto";
import { badInput, PerdureError } from "../../domain/core/errors.ts";
import type { Json } from "../../domain/core/json.ts";
import { type Instant, isoTime } from "../../domain/core/time.ts";
import { isName } from "../../domain/log/streams.ts";
import { defineTrigger, removeTrigger, type TriggerDefinition } from "../../domain/triggers/commands.ts";
import type { NewTriggerEvent } from "../../domain/triggers/events.ts";
import { lacksGoal } from "../../domain/triggers/settings.ts";
import type { Trigger } from "../../domain/triggers/state.ts";
import { requireAgent } from "../agent/deployment.ts";
import type { KeyStore } from "../log/keyring.ts";
import { covers } from "../log/scope.ts";
import type { Caller } from "../task/caller.ts";
import { findTrigger, requireTrigger, storeDefinition } from "./definitions.ts";
import { configured, type TriggerDeps } from "./dependencies.ts";
import { type AcceptedDelivery, Intake } from "./intake.ts";
import { changeTrigger } from "./runs.ts";

/** The triggers in the log's scope, in the order of their names. One in the config is there before it is logged. */
export async function listTriggers(
  { views, deployment, log }: Pick<TriggerDeps, "views" | "deployment" | "log">,
  keys: Pick<KeyStore, "ensureTenant">,
): Promise<{ name: string; tenantRef: string | null }[]> {
  const found = new Map(
    (await views.triggers(true)).map(({ name, tenantRef }) => [`${name} ${tenantRef ?? ""}`, { name, tenantRef }]),
  );
  for (const [name, { tenant }] of deployment().triggers) {
    const tenantRef = tenant === null ? null : (await keys.ensureTenant(tenant)).ref;
    if (await covers(log.scope, tenantRef)) found.set(`${name} ${tenantRef ?? ""}`, { name, tenantRef });
  }
  return [...found].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, trigger]) => trigger);
}

/** What callers can do to the triggers of one tenant. */
export class TriggerCommands {
  private readonly intake: Intake;

  constructor(private readonly deps: TriggerDeps) {
    this.intake = new Intake(deps);
  }

  find(name: string): Promise<Trigger | undefined> {
    return findTrigger(this.deps, name);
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
    if (lacksGoal(definition, deployment().agents.get(agent)?.workflow !== undefined))
      throw badInput("goal: say what the task should do");
    if (at !== null && at <= clock.now()) throw badInput(`at: ${isoTime(at)} has passed.`);
    await this.refuseConfigured(name);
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
    await this.refuseConfigured(name);
    await this.change(caller, name, removeTrigger);
  }

  async fire({ actor }: Caller, name: string, payload: Json, idempotencyKey: string | null): Promise<AcceptedDelivery> {
    const trigger = await requireTrigger(this.deps, name);
    const key = idempotencyKey === null ? randomUUID() : JSON.stringify([actor.id, actor.onBehalfOf, idempotencyKey]);
    const { subjectRef } = trigger.rules;
    return this.intake.receive(name, trigger, { reason: "manual", key, actor, subjectRef, payload });
  }

  private async refuseConfigured(name: string): Promise<void> {
    if (await configured(this.deps, name))
      throw new PerdureError("CONFLICT", `The trigger ${name} is in the config. Change it there.`);
  }
}
