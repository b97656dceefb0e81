import type { Actor } from "../../domain/core/actor.ts";
import { isName } from "../../domain/log/streams.ts";
import { defineTrigger, noSuchTrigger, removeTrigger, type TriggerDefinition } from "../../domain/triggers/commands.ts";
import type { Trigger } from "../../domain/triggers/state.ts";
import { CONFIG_ACTOR } from "../agent/versions.ts";
import type { Deployment } from "../tools/deployment.ts";
import { type AllTriggers, configured, depsNamed, streamOfTrigger, type TriggerDeps } from "./dependencies.ts";
import { changeTrigger } from "./runs.ts";

export async function storeDefinition(
  deps: TriggerDeps,
  name: string,
  definition: TriggerDefinition,
  actor: Actor,
  mayReplace: (existing: Trigger) => boolean,
): Promise<Trigger> {
  const subject = definition.subject === null ? null : await deps.keyring.ensure(definition.subject);
  const { content } = deps.log.redacted({
    type: "TriggerDefined",
    content: { goal: definition.goal, input: definition.input, context: definition.context },
  });
  const trigger = await changeTrigger(deps, name, actor, (existing, now) =>
    !existing || existing.removed || mayReplace(existing)
      ? defineTrigger(existing, { ...definition, ...content }, subject?.ref ?? null, now)
      : [],
  );
  if (!trigger) throw noSuchTrigger(name);
  return trigger;
}

/**
 * A trigger from the config is logged on first use. Only the scheduler updates it, so that processes with different
 * configs do not overwrite each other.
 */
export async function findTrigger(deps: TriggerDeps, name: string): Promise<Trigger | undefined> {
  const trigger = isName(name) ? await deps.triggers.load(streamOfTrigger(deps, name)) : undefined;
  if (trigger && !trigger.removed) return trigger;
  const deployed = await configured(deps, name);
  return deployed && storeDefinition(deps, name, deployed, CONFIG_ACTOR, () => false);
}

export async function requireTrigger(deps: TriggerDeps, name: string): Promise<Trigger> {
  const trigger = await findTrigger(deps, name);
  if (!trigger) throw noSuchTrigger(name);
  return trigger;
}

/** Makes the log agree with this process's config. */
export async function syncWithConfig(all: AllTriggers, { triggers }: Deployment): Promise<void> {
  for (const [name, deployed] of triggers) {
    const deps = await depsNamed(all, deployed.tenant);
    await deps.log.unlessDamaged(() => storeDefinition(deps, name, deployed, CONFIG_ACTOR, () => true));
  }
  for (const { name, tenantRef } of await all.views.triggers(true)) {
    const deps = all.of(tenantRef);
    if (await configured(deps, name)) continue;
    await deps.log.unlessDamaged(() =>
      changeTrigger(deps, name, CONFIG_ACTOR, (trigger, now) =>
        trigger?.rules.fromConfig ? removeTrigger(trigger, now) : [],
      ),
    );
  }
}
