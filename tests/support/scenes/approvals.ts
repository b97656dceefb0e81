import { vi } from "vitest";
import { z } from "../../../src/index.ts";
import { asks, scripted, toolResults } from "../scripted-model.ts";

export const REFUND = ["refund", { order: "1182", amount: 50 }];

/** A task that waits for the approval of its refund. */
export const awaitingOn =
  (launch) =>
  async (approval, { first = asks(REFUND), start = {}, starter = "admin" } = {}) => {
    const run = vi.fn((input) => `refunded ${input.amount}`);
    const input = z.object({ order: z.string(), amount: z.number().positive() });
    const parts = {
      model: scripted(first, "Done."),
      tools: { refund: { input, approval, auditFields: ["order"], run } },
    };
    const api = await launch(parts);
    const id = await api.as(starter).start(start);
    await api.until(id, "APPROVAL");
    const calls = await api.calls(id);
    return { api, id, run, parts, calls, call: calls[0].id, told: () => toolResults(parts.model.requests.at(-1)) };
  };
