import { expect, test } from "vitest";
import { upgradeTask } from "../../../src/domain/deploys/upgrade.ts";
import { raiseBudget } from "../../../src/domain/task/budget.ts";
import { releaseTask } from "../../../src/domain/task/claim.ts";
import { pausedBecause } from "../../../src/domain/task/lifecycle.ts";
import { AGENT, by, claimed, done, given, Story } from "../../support/given.ts";

const upgrade = (from, changes) =>
  upgradeTask({ from, to: { definition: { ...from, ...changes }, version: "next" }, migrate: (fields) => fields });

test.each([
  ["model", ["TaskUpgraded", "TaskResumed"]],
  ["context", ["TaskUpgraded", "TaskResumed"]],
  ["config", ["TaskUpgraded", "TaskResumed"]],
  ["repetition", ["TaskUpgraded"]],
  ["crashes", ["TaskUpgraded"]],
])("upgrading a task that paused itself for the cause %s logs %j", (cause, events) => {
  given(done(() => [pausedBecause(cause, "Stopped.")]))
    .when(upgrade(AGENT, {}), "operator")
    .expect(...events);
});

test("a workspace loses its network only while no worker has it open", () => {
  const agent = { ...AGENT, workspace: { network: true } };
  const offline = upgrade(agent, { workspace: { network: false } });
  const story = new Story({ agent }).and(claimed()).when(offline, "operator").expectRefusal("CONFLICT");
  story
    .and(done(releaseTask("a")))
    .when(offline, "operator")
    .expect("TaskUpgraded");
});

test("a conversation moves between a fixed limit of steps and one for each turn, unless a person has set its limit", () => {
  const budgetOf = (steps, more) => ({ limits: { ...AGENT.budget.limits, steps }, caps: [], ...more });
  const [fixed, perTurn] = [budgetOf(6), budgetOf(50, { stepsPerTurn: 50 })];
  const after = (budget, next, ...steps) => {
    const agent = { ...AGENT, budget };
    const story = new Story({ agent, conversation: true }).and(
      ...steps,
      by("operator", upgrade(agent, { budget: next })),
    );
    return [story.task.budget.limits.steps, story.task.budget.stepsPerTurn];
  };
  expect(after(fixed, perTurn)).toEqual([50, 50]);
  expect(after(perTurn, fixed)).toEqual([6, null]);
  expect(after(fixed, perTurn, by("operator", raiseBudget({ steps: 9 }, true)))).toEqual([9, null]);
});
