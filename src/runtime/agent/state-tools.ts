import { fieldsAfter, UPDATE_STATE, updateState } from "../../domain/agent/fields.ts";
import { type Source, UPDATE_FACTS, updateFacts } from "../../domain/agent/findings.ts";
import { UPDATE_PLAN, updatePlan } from "../../domain/agent/plan.ts";
import { messageOf } from "../../domain/core/errors.ts";
import type { JsonObject } from "../../domain/core/json.ts";
import { findCall, parseCallId } from "../../domain/task/call-ids.ts";
import { type Builtin, builtin, type CallScope } from "../tools/builtin.ts";
import { pinnedSchema } from "../tools/deployment.ts";

/** The tools that keep the task's plan, facts and fields. */
export const STATE_TOOLS: Record<string, Builtin> = {
  update_plan: builtin(UPDATE_PLAN, { inline: updatePlan }),
  update_facts: builtin(UPDATE_FACTS, {
    async inline(input, scope) {
      const cited = [...new Set(input.facts?.map(({ source }) => source))];
      const sources = new Map(
        await Promise.all(cited.map(async (name) => [name, await sourceNamed(name, scope)] as const)),
      );
      return updateFacts(input, (name) => sources.get(name));
    },
  }),
  update_state: builtin(UPDATE_STATE, {
    async inline(input, scope) {
      const values = input as JsonObject;
      return updateState(scope.agent, values, await fieldProblems(values, scope));
    },
  }),
};

/** These tools only store what the model wrote, so their calls cannot confirm a fact. */
const BOOKKEEPING = ["update_plan", "update_facts", "update_state", "save_trigger_state"];

async function sourceNamed(name: string, { task, reader }: CallScope): Promise<Source | undefined> {
  const id = parseCallId(name);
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
