import { randomUUID } from "node:crypto";
import { Annotation, END, START, StateGraph } from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { modelReply, toolResult } from "../support/workload.js";

const State = Annotation.Root({
  steps: Annotation(),
  messages: Annotation({ reducer: (earlier, added) => earlier.concat(added), default: () => [] }),
});

export async function open(url) {
  const checkpointer = PostgresSaver.fromConnString(url);
  await checkpointer.setup();
  const graph = new StateGraph(State)
    .addNode("model", ({ messages, steps }) => ({ messages: [modelReply(messages.length > 2 * steps)] }))
    .addNode("work", () => ({ messages: [{ role: "tool", content: toolResult() }] }))
    .addEdge(START, "model")
    .addConditionalEdges("model", ({ messages }) => (messages.at(-1).tool_calls ? "work" : END))
    .addEdge("work", "model")
    .compile({ checkpointer });
  return (steps) =>
    graph.invoke(
      { steps, messages: [{ role: "user", content: "Work." }] },
      { configurable: { thread_id: randomUUID() }, recursionLimit: 2 * steps + 10, durability: "sync" },
    );
}
