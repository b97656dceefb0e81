// Three agents as their own manuals write them. Each looks an order up, refunds it, and gives its model's last words.
import { z } from "zod";

const INSTRUCTIONS = () => `You handle refunds. It is now ${new Date().toISOString()}.`;
const order = z.object({ order: z.string() });
const TOOLS = ["lookup", "refund"];

async function aiSdk(flow, model, streams) {
  const { generateText, stepCountIs, streamText, tool } = await import("ai");
  const tools = TOOLS.map((name) => [
    name,
    tool({ description: name, inputSchema: order, execute: (input) => flow.tool(name, input) }),
  ]);
  const options = {
    model,
    system: INSTRUCTIONS(),
    prompt: flow.goal,
    tools: Object.fromEntries(tools),
    stopWhen: stepCountIs(10),
  };
  return (await (streams ? streamText : generateText)(options)).text;
}

async function langGraph(flow) {
  const [{ createReactAgent }, { ChatOpenAI }, { tool }] = await Promise.all(
    ["@langchain/langgraph/prebuilt", "@langchain/openai", "@langchain/core/tools"].map((name) => import(name)),
  );
  const { apiKey, ...configuration } = flow.openai("default");
  const tools = TOOLS.map((name) =>
    tool((input) => flow.tool(name, input), { name, description: name, schema: order }),
  );
  const agent = createReactAgent({
    llm: new ChatOpenAI({ model: "any", apiKey, configuration }),
    tools,
    prompt: INSTRUCTIONS(),
  });
  const { messages } = await agent.invoke({ messages: [{ role: "user", content: flow.goal }] });
  return messages.at(-1).content;
}

async function openAiAgents(flow, { useResponses, stream }) {
  const [{ Agent, OpenAIProvider, Runner, tool }, { OpenAI }] = await Promise.all([
    import("@openai/agents"),
    import("openai"),
  ]);
  const tools = TOOLS.map((name) =>
    tool({ name, description: name, parameters: order, execute: (input) => flow.tool(name, input) }),
  );
  const modelProvider = new OpenAIProvider({ openAIClient: new OpenAI(flow.openai("default")), useResponses });
  const agent = new Agent({ name: "Refunds", model: "any", instructions: INSTRUCTIONS(), tools });
  const result = await new Runner({ modelProvider, tracingDisabled: true }).run(agent, flow.goal, { stream });
  if (stream) for await (const _event of result);
  await result.completed;
  return result.finalOutput;
}

const RUNS = {
  generateText: (flow) => aiSdk(flow, flow.model("default"), false),
  streamText: (flow) => aiSdk(flow, flow.model("default"), true),
  async aiSdkResponses(flow) {
    const { createOpenAI } = await import("@ai-sdk/openai");
    return aiSdk(flow, createOpenAI(flow.openai("default"))("any"), true);
  },
  langGraph,
  agentsChat: (flow) => openAiAgents(flow, { useResponses: false, stream: true }),
  agentsResponses: (flow) => openAiAgents(flow, { useResponses: true, stream: false }),
  agentsStreamed: (flow) => openAiAgents(flow, { useResponses: true, stream: true }),
};

export const FRAMEWORKS = Object.keys(RUNS);
export const workflows = Object.fromEntries(Object.entries(RUNS).map(([name, run]) => [name, { tools: TOOLS, run }]));
