import { expect, test } from "vitest";
import { times } from "../../support/async.ts";
import { isSummary, longModel, stepsIn } from "../../support/long-model.ts";
import { bytesOf, page, rebuilt } from "../../support/long-task.ts";
import { launch } from "../../support/runtime.ts";
import { scaled } from "../../support/scale.ts";
import { asks, strictProblem, toolResults } from "../../support/scripted-model.ts";

const RULE = "Never refund more than 100 dollars.";
const GOAL = "Check every order. 不要跳过任何订单。";
const STEPS = scaled({ small: 200, full: 2000 });

test(`${STEPS.toLocaleString("en")} steps in 8,000 tokens: each request fits, keeps instructions and goal, pairs its calls, and is rebuilt exactly`, {
  timeout: 360_000,
}, async () => {
  const size = (step) => (step % 97 === 0 ? 60_000 : 50 + ((step * 37) % 900));
  const turn = (step) =>
    step === STEPS - 1
      ? "Done."
      : asks(...times(1 + (step % 11 === 0 ? 2 : 0), () => ["page", { n: step, size: size(step) }]));
  const { model, requests } = longModel({ turn });
  const api = await launch({
    model: { ...model, contextTokens: 8000 },
    tools: { page },
    agent: { instructions: RULE, budget: { steps: STEPS } },
  });
  const id = await api.start({ goal: GOAL, subject: "customer-1" });
  const { usage } = await api.until(id, "COMPLETED");
  expect(stepsIn(requests.at(-1))).toBe(STEPS - 1);

  const steps = requests.filter((request) => !isSummary(request));
  expect([usage.steps, steps.length, usage.totalTokens]).toEqual([STEPS, STEPS, 110 * requests.length]);
  // A token for every 3 bytes, with 1,000 left for the reply.
  expect(Math.max(...requests.map(bytesOf))).toBeLessThanOrEqual(21_000);
  expect(requests.map(strictProblem).filter(Boolean)).toEqual([]);
  expect(
    steps.filter(({ messages }) => !messages[0].content.endsWith(RULE) || !messages[1].content.startsWith(GOAL)),
  ).toEqual([]);
  expect(requests.length - steps.length).toBeLessThan(STEPS / 8);
  const seen = new Set(
    requests
      .filter(isSummary)
      .concat(steps.at(-1))
      .flatMap((request) => toolResults(request).map((result) => result.split(" ")[1])),
  );
  expect(seen.size).toBe(STEPS - 1);
  expect((await rebuilt(api, id)).map((request) => JSON.stringify(request))).toEqual(
    requests.map((request) => JSON.stringify(request)),
  );
});
