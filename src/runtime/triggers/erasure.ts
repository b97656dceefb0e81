import { CorruptLogError } from "../../domain/log/envelope.ts";
import { removeTrigger } from "../../domain/triggers/commands.ts";
import type { Erasure } from "../audit/eraser.ts";
import type { TriggerDeps } from "./dependencies.ts";
import { changeTrigger } from "./runs.ts";

export function triggerErasure(deps: TriggerDeps): Erasure {
  const { log, views, deliveries } = deps;
  return {
    /** A trigger from the config is left to the operator, since the scheduler would define it again. */
    async stop(ref, actor) {
      for (const name of await views.namesForSubject(ref)) {
        await changeTrigger(deps, name, actor, (trigger, now) =>
          trigger?.rules.subjectRef === ref && !trigger.rules.fromConfig ? removeTrigger(trigger, now) : [],
        ).catch((error) => {
          // A damaged trigger cannot fire, and must not keep the key from being destroyed.
          if (!(error instanceof CorruptLogError)) throw error;
        });
      }
    },

    /** The deliveries to the erased tasks have keys of their own. */
    async traces(_ref, taskIds) {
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
