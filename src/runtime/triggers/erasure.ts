import { CorruptLogError } from "../../domain/log/envelope.ts";
import { isTenantRef, tenantOfRef } from "../../domain/log/tenant.ts";
import { removeTrigger } from "../../domain/triggers/commands.ts";
import type { Trigger } from "../../domain/triggers/state.ts";
import type { Erasure } from "../audit/eraser.ts";
import type { AllTriggers } from "./dependencies.ts";
import { changeTrigger } from "./runs.ts";

export function triggerErasure(all: AllTriggers): Erasure {
  return {
    /** A subject's trigger from the config is left to the operator, since the scheduler would define it again. */
    async stop(ref, actor) {
      const deps = all.of(tenantOfRef(ref));
      const isErased = ({ rules }: Trigger) => isTenantRef(ref) || (rules.subjectRef === ref && !rules.fromConfig);
      for (const name of await deps.views.namesFor(ref)) {
        await changeTrigger(deps, name, actor, (trigger, now) =>
          trigger && isErased(trigger) ? removeTrigger(trigger, now) : [],
        ).catch((error) => {
          // A damaged trigger cannot fire, and must not keep the key from being destroyed.
          if (!(error instanceof CorruptLogError)) throw error;
        });
      }
    },

    /** The deliveries to the erased tasks have keys of their own. */
    async traces(ref, taskIds) {
      const { log, views, deliveries } = all.of(tenantOfRef(ref));
      const keyRefs = [];
      for (const stream of await views.deliveriesTo(taskIds)) {
        const data = (await log.unlessDamaged(() => deliveries.load(stream)))?.received.data;
        // A delivery that reports another task's ending is under that task's key, which must stay.
        if (data?.reason !== "task") keyRefs.push(data?.keyRef);
      }
      return { keyRefs };
    },
  };
}
