import { defineConfig, defineTool, z } from "perdure";
import { model } from "./model.ts";

/** One customer, whose token the page is given. A real app signs its users in, and gives each a JWT: see `auth.jwt`. */
export const token = crypto.randomUUID();

export default defineConfig({
  models: { default: model },
  tools: {
    refund: defineTool({
      description: "Refunds an order.",
      input: z.object({ order: z.string(), amount: z.number() }),
      effect: "irreversible",
      approval: { by: "subject" },
      run: ({ order, amount }) => ({ order, refunded: amount }),
    }),
  },
  agents: {
    support: { instructions: "Help the customer with their orders. Refund an order if they ask.", tools: ["refund"] },
  },
  auth: { tokens: [{ token, actor: "customer", roles: ["user"], agents: ["support"] }] },
});
