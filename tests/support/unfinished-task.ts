import { vi } from "vitest";
import { asks, scripted } from "./scripted-model.ts";

/** An agent whose task is frozen while it waits for an approval, and which each later release must finish. */
export const refunds = () => ({
  model: scripted(asks(["refund", { order: "1182" }]), "Refunded."),
  tools: { refund: { approval: true, run: vi.fn(() => "Paid back.") } },
});
