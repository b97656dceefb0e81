import { expect, test } from "vitest";
import { sendMessage } from "../../../src/domain/agent/conversation.ts";
import { raiseBudget } from "../../../src/domain/task/budget.ts";
import { waitingFor } from "../../../src/domain/task/status.ts";
import { resolveConfig } from "../../../src/infra/config-file/resolve.ts";
import { configWith } from "../../support/config.ts";
import { AGENT, by, claimed, modelSaid, ran, Story } from "../../support/given.ts";
import { scripted } from "../../support/scripted-model.ts";

function storyWith(budget, conversation = true) {
  const { deployment } = resolveConfig(configWith({ model: scripted("Hi."), agent: { budget } }), "The config", {});
  const agent = { ...AGENT, budget: deployment.agents.get("agent").budget };
  return new Story({ agent, conversation }).and(claimed());
}

const message = by("user", sendMessage("More.", null));
const turns = (count) => Array.from({ length: count }, () => [modelSaid("Here."), message]).flat();
const steps = (count) => Array.from({ length: count }, (_, n) => ran("lookup", n));

test("the default budget lets a conversation go on, and stops one turn after 50 steps", () => {
  const story = storyWith({}).and(...turns(60), ...steps(49));
  expect(waitingFor(story.task)).toEqual([]);
  expect(waitingFor(story.and(ran("lookup")).task)).toEqual(["BUDGET"]);
});

test("a limit of steps that was set, or lowered later, holds for the whole conversation", () => {
  expect(waitingFor(storyWith({ steps: 3 }).and(...turns(3)).task)).toEqual(["BUDGET"]);
  const lowered = storyWith({}).and(by("ops", raiseBudget({ steps: 3 }, true)), ...turns(3));
  expect(waitingFor(lowered.task)).toEqual(["BUDGET"]);
});

test("a message gives no more steps to a task that is no conversation", () => {
  expect(waitingFor(storyWith({}, false).and(...steps(50), message).task)).toEqual(["BUDGET"]);
});
