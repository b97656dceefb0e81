import { earlierCallsFor, revisionsOf } from "../../domain/agent/earlier-calls.ts";
import { startStage } from "../../domain/agent/stages.ts";
import type { UnitOfWork } from "../worker/unit-of-work.ts";
import { historyOf } from "./history.ts";
import type { AgentReader } from "./reader.ts";

export async function planStage(unit: UnitOfWork, reader: AgentReader): Promise<void> {
  const { task } = unit;
  const history = historyOf(unit);
  const { agent } = history;
  const stage = agent.stages.find(({ name }) => name === task.stages.due?.stage);
  if (!stage || task.model.steps === 0) return void unit.apply(startStage(agent));
  const past = await reader.past.of(task.id);
  // The latest outcomes may be in this unit of work, and not yet in the log.
  const calls = new Map([...past.calls, ...task.calls.map((call) => [call.id, call] as const)]);
  const earlier = earlierCallsFor(task, stage, agent, [...calls.values()], past.stages.has(stage.name));
  await history.readAgain(revisionsOf(earlier));
  unit.apply(startStage(agent, earlier));
}
