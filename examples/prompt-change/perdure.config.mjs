const TOTALS = [12, 240, 35, 18, 410, 64, 22, 130, 9, 45, 150, 30, 99, 15, 320, 41, 27, 75, 180, 48];

const order = { type: "object", properties: { order: { type: "integer" } }, required: ["order"] };

/** A scripted model. It follows the limit in its instructions, as a real one would be expected to. */
function complete({ messages }) {
  const limit = Number(/up to \$(\d+)/.exec(messages[0].content)?.[1]);
  const input = JSON.stringify({ order: Number(/\d+/.exec(messages[1].content)?.[0]) });
  const [found, acted] = messages.filter(({ role }) => role === "tool");
  const name = !found ? "lookup" : Number(/\d+/.exec(found.content)?.[0]) <= limit ? "refund" : "escalate";
  const call = { id: name, type: "function", function: { name, arguments: input } };
  return { choices: [{ message: acted ? { content: "The order has been seen to." } : { tool_calls: [call] } }] };
}

export default {
  models: { default: { complete } },
  tools: {
    lookup: {
      description: "An order's total",
      input: order,
      effect: "read",
      run: ({ order }) => ({ total: TOTALS[order - 1] }),
    },
    refund: { description: "Refund an order", input: order, run: () => "Refunded." },
    escalate: { description: "Hand an order to a person", input: order, run: () => "Handed over." },
  },
  agents: {
    support: {
      instructions: "Refund orders of up to $100. Escalate the rest.",
      tools: ["lookup", "refund", "escalate"],
    },
  },
};
