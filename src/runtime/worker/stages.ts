import { callsForStage, listCalls } from "../../domain/task/calls/listing.ts";
import { argumentsOf, endingOf } from "../../domain/task/calls/payloads.ts";
import { startStage } from "../../domain/task/stages/commands.ts";
import type { RunParts } from "./parts.ts";
import type { Turn } from "./turn.ts";

export async function planStage(turn: Turn, { reader }: RunParts): Promise<void> {
  const { task, history, eventAt } = turn;
  const { agent } = history;
  const stage = agent.stages.find(({ name }) => name === task.stages.due?.stage);
  if (!stage || task.model.steps === 0) return void turn.apply(startStage(agent));
  const past = await reader.past.of(task.id);
  // The latest outcomes may be in this turn, and not yet in the log.
  const calls = new Map([...past.calls, ...task.calls.map((call) => [call.id, call] as const)]);
  const shown = callsForStage([...calls.values()], agent, stage, past.stages.has(stage.name));
  const list = await listCalls(shown, async (call) => ({
    input: argumentsOf(call, eventAt) ?? (await reader.argumentsOf(task.id, call)),
    ending: endingOf(call, eventAt) ?? (await reader.endingOf(task.id, call)),
  }));
  turn.apply(startStage(agent, list));
}
