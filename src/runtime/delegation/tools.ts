import { badInput } from "../../domain/core/errors.ts";
import { singleLine } from "../../domain/core/text.ts";
import { childIdOf, DELEGATE, delegate, undoDelegation } from "../../domain/delegation/commands.ts";
import { requireAgent } from "../agent/deployment.ts";
import { checkInput } from "../agent/input.ts";
import { unlessTaskDamaged } from "../log/damage.ts";
import { type Builtin, builtin } from "../tools/builtin.ts";

export const DELEGATION_TOOLS: Record<string, Builtin> = {
  delegate: builtin(DELEGATE, {
    async inline({ agent: name, goal = "", input }, { task, call, agent, deployment, versions, reader, log }) {
      if (call.undoes !== null) {
        const id = childIdOf(task.id, call.undoes);
        const child = await unlessTaskDamaged(log, id, () => reader.require(id));
        if (child) return undoDelegation(call, child);
        return () => {
          throw badInput(
            `The child task ${id} is damaged, or has been disposed of. If it can be repaired, compensate again after that.`,
          );
        };
      }
      const definition =
        agent.delegates.includes(name) && deployment.agents.has(name) && requireAgent(deployment, name, task.priority);
      const checked = definition && (await checkInput(deployment, name, { goal, input }, log.clock));
      if (checked && "problem" in checked) {
        return () => {
          throw badInput(checked.problem);
        };
      }
      if (definition) return delegate(call, { definition, version: await versions.register(definition) });
      return () => {
        throw badInput(
          `"${singleLine(name, 80)}" cannot take the work. The delegates are: ${agent.delegates.filter((each) => deployment.agents.has(each)).join(", ") || "none"}.`,
        );
      };
    },
  }),
};
