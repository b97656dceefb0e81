import type { ChatRequest } from "./endpoint.ts";

/** Text, or the calls to ask for by their tools' names. */
export type ScriptedTurn = string | Record<string, object>;
export type Script = (ScriptedTurn | ((request: ChatRequest) => ScriptedTurn | Promise<ScriptedTurn>))[];

/** Stands in for a model. It makes the script's turns in order, and then repeats the last. */
export const completeFromScript = (script: Script) => async (request: ChatRequest) => {
  const made = request.messages.filter(({ role }) => role === "assistant").length;
  const planned = script[Math.min(made, script.length - 1)] ?? "";
  const turn = typeof planned === "function" ? await planned(request) : planned;
  if (typeof turn === "string") return { choices: [{ message: { content: turn } }] };
  const calls = Object.entries(turn).map(([name, input]) => ({
    id: name,
    type: "function",
    function: { name, arguments: JSON.stringify(input) },
  }));
  return { choices: [{ message: { tool_calls: calls } }] };
};
