import { expect, test } from "vitest";
import { abandonAttempt, recordOutcome } from "../../../src/domain/task/call-attempts.ts";
import { resolveCall } from "../../../src/domain/task/call-doubt.ts";
import { scheduledActions } from "../../../src/domain/task/policy.ts";
import { admitted, by, claimed, done, given, modelAskedFor } from "../../support/given.ts";

const NEVER_STARTED = { kind: "failed", message: "Never started.", unsent: "taskLost" };
const handBack = (attempt) => recordOutcome({ call: "1.0", attempt, retries: 0, outcome: NEVER_STARTED });
const abandoned = (isIrreversibleNow = false) => done((task) => [abandonAttempt(task.calls[0], isIrreversibleNow)]);
const doubtedPayment = () => given(claimed("a"), modelAskedFor("pay"), admitted("1.0"), claimed("b"), abandoned());

test("a call in doubt runs at once when its former worker says that it never began", () => {
  const story = doubtedPayment()
    .when(handBack(1))
    .expect({ type: "ToolCallPostponed", data: { taskLost: true } });
  expect(scheduledActions(story.task)).toMatchObject([{ kind: "runCall", isRetry: false }]);
  expect(story.and(admitted("1.0")).call("1.0")).toMatchObject({
    status: "RUNNING",
    attempt: 2,
    outcomeRevision: null,
  });
});

test("a call that a person has settled stays as they left it", () => {
  const failed = resolveCall({ call: "1.0", expectedVersion: null, resolution: "FAILED", result: null });
  const story = doubtedPayment().and(by("operator", failed)).when(handBack(1)).expect("LateOutcomeArrived");
  expect(story.call("1.0")).toMatchObject({ status: "FAILED", contradicted: false });
});

test("a call stays in doubt if an earlier attempt may have taken effect", () => {
  const story = given(claimed("a"), modelAskedFor("save"), admitted("1.0"), claimed("b"), abandoned(), admitted("1.0"));
  story.and(claimed("c"), abandoned(true)).when(handBack(2)).expect();
  expect(story.call("1.0").status).toBe("IN_DOUBT");
});
