import { expect, test } from "vitest";
import { admitCall } from "../../../src/domain/task/call-attempts.ts";
import { recordReconciliation, resolveCall } from "../../../src/domain/task/call-doubt.ts";
import { claimTask } from "../../../src/domain/task/claim.ts";
import { cancelTask } from "../../../src/domain/task/lifecycle.ts";
import { dueActions } from "../../../src/domain/task/policy.ts";
import {
  admitted,
  by,
  claimed,
  done,
  failed,
  given,
  modelAskedFor,
  modelReplied,
  modelRequested,
  ran,
  succeeded,
  TWO_APPROVERS,
  timedOut,
  verdictFor,
} from "../../support/given.ts";

const running = (tool) => given(claimed(), modelAskedFor(tool), admitted("1.0"));
const inDoubt = () => running("pay").and(claimed("b"));
const resolve = (resolution) => resolveCall({ call: "1.0", expectedVersion: null, resolution, result: null });

test("an irreversible call cut off by a crash is in doubt, not retried", () => {
  const story = running("pay")
    .when(claimTask({ worker: "b" }))
    .expect("TaskClaimed", "ToolCallDoubted");
  expect(dueActions(story.task, story.now)).toEqual([]);
});

test.each(["lookup", "save"])("a call to %s cut off by a crash is tried again at once", (tool) => {
  const story = running(tool)
    .when(claimTask({ worker: "b" }))
    .expect("TaskClaimed", "ToolCallInterrupted");
  expect(dueActions(story.task, story.now)).toMatchObject([{ kind: "runCall" }]);
});

test("a call that began as idempotent is in doubt if its tool has become irreversible", () => {
  running("save")
    .when(claimTask({ worker: "b", irreversible: new Set(["save"]) }))
    .expect("TaskClaimed", "ToolCallDoubted");
});

test("a read that keeps timing out fails once its retries are spent", () => {
  running("lookup")
    .when(timedOut("1.0"))
    .expect("ToolCallInterrupted")
    .and(admitted("1.0"))
    .when(timedOut("1.0", 2))
    .expect("ToolCallFailed");
});

test("the verdict is logged before the call starts, also when no approval is needed", () => {
  const admit = admitCall("a", "1.0", verdictFor("pay"));
  given(claimed(), modelAskedFor("pay"))
    .when(admit)
    .expect({ type: "ToolCallAssessed", data: { approval: null } })
    .when(admit)
    .expect("ToolCallStarted")
    .when(admit)
    .expectRefusal("CONFLICT");
});

test("a rule that became stricter before a retry holds the call", () => {
  const story = running("save").and(claimed("b"));
  story.when(admitCall("b", "1.0", { ...verdictFor("save"), approval: TWO_APPROVERS })).expect("ToolCallAssessed");
  expect(story.call("1.0").status).toBe("AWAITING_APPROVAL");
});

test("a former owner cannot start a call", () => {
  given(claimed("a"), modelAskedFor("pay"), claimed("b"))
    .when(admitCall("a", "1.0", verdictFor("pay")))
    .expectRefusal("CONFLICT");
});

test("parallel calls cannot pass a cap together", () => {
  given(claimed(), modelAskedFor("pay", "pay", "pay"), admitted("1.0"), admitted("1.1"))
    .when(admitCall("a", "1.2", verdictFor("pay")))
    .expect({ type: "ToolCallRejected", data: { cause: "cap" } });
});

test("a late result settles a doubt, also on a cancelled task", () => {
  inDoubt().when(succeeded("1.0")).expect("ToolCallSucceeded");
  running("pay")
    .and(by("ops", cancelTask(null)))
    .when(failed("1.0"))
    .expect("ToolCallFailed");
});

test("a late result that contradicts a resolution is logged and flagged, steps later", () => {
  const story = inDoubt().and(by("ops", resolve("FAILED")), ran("lookup", 1), ran("lookup", 2), ran("lookup", 3));
  story.when(succeeded("1.0")).expect({ type: "LateOutcomeArrived", data: { contradicts: true } });
  expect(story.call("1.0")).toMatchObject({ status: "FAILED", contradicted: true });
});

test("a late success calls off a retry that has not begun", () => {
  inDoubt()
    .and(by("ops", resolve("RETRY")))
    .when(succeeded("1.0"))
    .expect("LateOutcomeArrived", "ToolCallSucceeded");
});

test("a second doubt needs the call's new version, so one click cannot retry it twice", () => {
  inDoubt()
    .and(by("ops", resolve("RETRY")), admitted("1.0"), done(timedOut("1.0", 2)))
    .when(resolve("RETRY"), "ops")
    .expectRefusal("CONFLICT");
});

test("a call of a cancelled task can be resolved, but not retried", () => {
  running("pay")
    .and(by("ops", cancelTask(null)))
    .when(resolve("RETRY"), "ops")
    .expectRefusal("CONFLICT")
    .when(resolve("SUCCEEDED"), "ops")
    .expect("ToolCallResolved");
});

test("a finding of reconcile is dropped once the call has been settled", () => {
  inDoubt()
    .and(done(succeeded("1.0")))
    .when(recordReconciliation("1.0", 1, { kind: "failed", message: "no" }))
    .expect();
});

test("the state keeps only the calls of the last two steps", () => {
  const story = given(claimed(), ...[1, 2, 3, 4, 5].map((result) => ran("lookup", result)));
  expect(story.task.calls.map(({ id }) => id)).toEqual(["4.0", "5.0"]);
});

test("an interrupted call is in doubt, not retried, if its tool has become irreversible since", () => {
  const story = running("save").and(claimed("b"));
  story.when(admitCall("b", "1.0", verdictFor("pay"))).expect({ type: "ToolCallDoubted", data: { cause: "crash" } });
});

test("after a timeout, reconcile can confirm a call but cannot rule it out", () => {
  const notFound = recordReconciliation("1.0", 1, { kind: "failed", message: "no" });
  const started = () =>
    given(
      claimed(),
      modelAskedFor("pay"),
      ...[1, 2].map(() => done(admitCall("a", "1.0", { ...verdictFor("pay"), reconcilable: true }))),
    );
  started()
    .and(done(timedOut("1.0")))
    .when(notFound)
    .expect("ReconciliationFailed");
  started().and(claimed("b")).when(notFound).expect("ToolCallResolved");
});

test("an idempotent call that succeeds after it was given up is logged and flagged", () => {
  const story = running("save").and(
    done(timedOut("1.0")),
    admitted("1.0"),
    done(timedOut("1.0", 2)),
    ran("lookup", 1),
    ran("lookup", 2),
  );
  story.when(succeeded("1.0", 2)).expect({ type: "LateOutcomeArrived", data: { contradicts: true } });
});

test.each([
  ["length", ["RUNNING", "FAILED"]],
  ["refusal", ["FAILED", "FAILED"]],
])("calls that a reply ending in %s may not have meant are not run", (finish, statuses) => {
  const story = given(
    claimed(),
    modelRequested(),
    modelReplied(["pay", "save"], { finish }),
    admitted("1.0"),
    admitted("1.1"),
  );
  expect(story.task.calls.map(({ status }) => status)).toEqual(statuses);
});
