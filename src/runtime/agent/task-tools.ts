import { fieldsAfter, UPDATE_STATE, updateState } from "../../domain/agent/fields.ts";
import { type Source, UPDATE_FACTS, updateFacts } from "../../domain/agent/findings.ts";
import { UPDATE_PLAN, updatePlan } from "../../domain/agent/plan.ts";
import { messageOf } from "../../domain/core/errors.ts";
import type { JsonObject } from "../../domain/core/json.ts";
import { brief } from "../../domain/core/text.ts";
import { childIdOf, DELEGATE, delegate, undoDelegation } from "../../domain/delegation/commands.ts";
import { misuse } from "../../domain/task/builtin.ts";
import { callNamed, findCall } from "../../domain/task/call-ids.ts";
import {
  ASK_PERSON,
  askPerson,
  SLEEP,
  sleepFor,
  WAIT_FOR_SIGNAL,
  waitForSignal,
} from "../../domain/task/wait-tools.ts";
import { SAVE_TRIGGER_STATE, saveTriggerState } from "../../domain/triggers/saved-state.ts";
import { ifTaskIsWhole } from "../log/damage.ts";
import { signalName } from "../task/caller.ts";
import { pinnedSchema, requireAgent } from "../task/deployment.ts";
import { type Builtin, builtin, type CallScope } from "../tools/builtin.ts";

/** The tools that work on the task itself. */
export const TASK_TOOLS: Record<string, Builtin> = {
  update_plan: builtin(UPDATE_PLAN, { act: updatePlan }),
  update_facts: builtin(UPDATE_FACTS, {
    async act(input, scope) {
      const cited = [...new Set(input.facts?.map(({ source }) => source))];
      const sources = new Map(
        await Promise.all(cited.map(async (name) => [name, await sourceNamed(name, scope)] as const)),
      );
      return updateFacts(input, (name) => sources.get(name));
    },
  }),
  update_state: builtin(UPDATE_STATE, {
    async act(input, scope) {
      const values = input as JsonObject;
      return updateState(scope.agent, values, await fieldProblems(values, scope));
    },
  }),
  save_trigger_state: builtin(SAVE_TRIGGER_STATE, { act: saveTriggerState }),
  ask_person: builtin(ASK_PERSON, { act: (input, { call }) => askPerson(call.id, input) }),
  sleep: builtin(SLEEP, { act: (input, { call }) => sleepFor(call.id, input) }),
  wait_for_signal: builtin(WAIT_FOR_SIGNAL, {
    act: async (input, { call, task, log }) =>
      waitForSignal(call.id, input, signalName(await log.ownerOf(task), input.name)),
  }),
  delegate: builtin(DELEGATE, {
    async act({ agent: name }, { task, call, agent, deployment, versions, reader, log }) {
      if (call.undoes !== null) {
        const id = childIdOf(task.id, call.undoes);
        const child = await ifTaskIsWhole(log, id, () => reader.require(id));
        if (child) return undoDelegation(call, child);
        return () => {
          throw misuse(`The child task ${id} is damaged. Repair it, and compensate again.`);
        };
      }
      const definition =
        agent.delegates.includes(name) && deployment.agents.has(name) && requireAgent(deployment, name, task.priority);
      if (definition) return delegate(call, { definition, version: await versions.register(definition) });
      return () => {
        throw misuse(
          `"${brief(name, 80)}" cannot take the work. The delegates are: ${agent.delegates.filter((each) => deployment.agents.has(each)).join(", ") || "none"}.`,
        );
      };
    },
  }),
};

/** What the model wrote down itself confirms nothing. */
const BOOKKEEPING = ["update_plan", "update_facts", "update_state", "save_trigger_state"];

async function sourceNamed(name: string, { task, reader }: CallScope): Promise<Source | undefined> {
  const id = callNamed(name);
  const source = task.findings.latest.find(({ call, tool }) => tool === name || call === id);
  const call = source || id === undefined ? undefined : (findCall(task, id) ?? (await reader.timeline.call(task, id)));
  const found = call?.status === "SUCCEEDED" && call.tool ? { call: call.id, tool: call.tool } : source;
  return found && !BOOKKEEPING.includes(found.tool) ? found : undefined;
}

async function fieldProblems(values: JsonObject, { task, agent, deployment }: CallScope): Promise<string[]> {
  const after = fieldsAfter(agent, task, values);
  const problems: string[] = [];
  for (const { name, schema } of agent.state?.fields.filter((field) => Object.hasOwn(values, field.name)) ?? []) {
    const { validate } = pinnedSchema(schema, deployment.code.get(agent.name)?.fields.get(name), deployment);
    const checked = await validate(structuredClone(after[name] ?? null)).catch((error) => ({
      problem: messageOf(error),
    }));
    if ("problem" in checked) problems.push(`${name}: ${checked.problem}`);
  }
  return problems;
}
