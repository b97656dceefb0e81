import { startStage } from "../../domain/task/stages/commands.ts";
import { earlierCallsFor, revisionsOf } from "../../domain/task/stages/earlier-calls.ts";
import type { RunParts } from "./parts.ts";
import type { Turn } from "./turn.ts";

export async function planStage(turn: Turn, { reader }: RunParts): Promise<void> {
  const { task, history } = turn;
  const { agent } = history;
  const stage = agent.stages.find(({ name }) => name === task.stages.due?.stage);
  if (!stage || task.model.steps === 0) return void turn.apply(startStage(agent));
  const past = await reader.past.of(task.id);
  // The latest outcomes may be in this turn, and not yet in the log.
  const calls = new Map([...past.calls, ...task.calls.map((call) => [call.id, call] as const)]);
  const earlier = earlierCallsFor(stage, agent, [...calls.values()], past.stages.has(stage.name));
  await history.readAgain(revisionsOf(earlier));
  turn.apply(startStage(agent, earlier));
}
