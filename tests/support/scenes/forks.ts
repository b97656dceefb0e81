import { vi } from "vitest";
import { asks, scripted, toolResults } from "../scripted-model.ts";

/** Looks an order up, refunds it under approval beside a mail, and answers. Told to be stingy, it refunds less. */
export function shop() {
  const tools = {
    lookup: { input: { type: "object" }, effect: "read", run: vi.fn(({ order }) => ({ order, total: 40 })) },
    refund: {
      input: { type: "object" },
      approval: true,
      run: vi.fn(() => "Refunded."),
      compensate: vi.fn(() => "Charged."),
    },
    mail: { input: { type: "object" }, run: vi.fn(() => "Sent.") },
  };
  const model = scripted(
    asks(["lookup", { order: 1 }]),
    ({ messages }) => asks(["refund", { amount: messages[0].content.includes("stingy") ? 4 : 40 }], "mail"),
    (request) => `So: ${toolResults(request).join(" ")}`,
  );
  const runs = () => Object.values(tools).map(({ run }) => run.mock.calls.length);
  return { parts: { model, tools }, tools, model, runs };
}

export async function approvedToTheEnd(api, id) {
  await api.approve((await api.untilCall(id, "AWAITING_APPROVAL")).id);
  return api.until(id, "COMPLETED");
}

export const finishedShopOn =
  (launch) =>
  async (input = {}) => {
    const made = shop();
    const api = await launch(made.parts);
    return { ...made, api, parent: await approvedToTheEnd(api, await api.start(input)) };
  };
