import { vi } from "vitest";
import { z } from "../../../src/index.ts";
import { asks, scripted, toolResults } from "../scripted-model.ts";

export const DOLLARS = z.object({ order: z.string(), amount: z.number() });

/** A task whose model asks for one refund. `deploy` changes the tool. */
export const refundingOn =
  (launch) =>
  async (tool, args = { order: "C1", amount: 5 }) => {
    const [run, model] = [vi.fn(() => "refunded"), scripted(asks(["refund", args]), "Done.")];
    const parts = (changes) => ({ model, tools: { refund: { run, ...tool, ...changes } } });
    const api = await launch(parts({}));
    const id = await api.start();
    return {
      api,
      id,
      run,
      call: `${id}.1.0`,
      deploy: (changes) => api.reload(parts(changes)),
      told: () => toolResults(model.requests.at(-1))[0],
    };
  };

export const inputsOf = (mock) => mock.mock.calls.map(([input]) => input);
