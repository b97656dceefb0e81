import { expect, test } from "vitest";
import { approveCall, denyCall, expireApproval } from "../../../src/domain/task/approvals.ts";
import { admitCall } from "../../../src/domain/task/call-attempts.ts";
import { resolveCall } from "../../../src/domain/task/call-doubt.ts";
import { stateBar } from "../../../src/domain/task/state-bar.ts";
import {
  admitted,
  after,
  by,
  claimed,
  done,
  given,
  modelAskedFor,
  TWO_APPROVERS,
  timedOut,
  verdictFor,
} from "../../support/given.ts";

const awaiting = () => given(claimed(), modelAskedFor("refund"), admitted("1.0"));
const approve = (more = {}) => approveCall({ call: "1.0", expectedVersion: null, comment: null, ...more });
const statusIn = (story) => story.call("1.0").status;

test("one person approving twice is one approval", () => {
  const story = awaiting().and(by("one", approve())).when(approve(), "one").expect();
  expect(stateBar(story.task, story.now)).toContain("approval: refund, 1 of 2");
  expect(statusIn(story.and(by("two", approve())))).toBe("PENDING");
});

test("the starter may deny, but not approve, where the rule excludes them", () => {
  awaiting()
    .when(approve(), "starter")
    .expectRefusal("FORBIDDEN")
    .when(denyCall("1.0", null), "starter")
    .expect("ToolCallDenied");
});

test("an edit bumps the version, voids earlier approvals and never lowers the rule", () => {
  const edit = { arguments: { amount: 1 }, verdict: { ...verdictFor("refund"), approval: null } };
  const story = awaiting()
    .and(by("one", approve()))
    .when(approve({ edit }), "two")
    .expect("ToolCallEdited", "ToolCallApproved");
  expect(story.call("1.0")).toMatchObject({
    version: 2,
    status: "AWAITING_APPROVAL",
    approvals: [{ actor: { id: "two" } }],
  });
  story
    .when(approve(), "one")
    .expectRefusal("CONFLICT")
    .when(approve({ expectedVersion: 1 }), "one")
    .expectRefusal("CONFLICT");
  expect(statusIn(story.and(by("one", approve({ expectedVersion: 2 }))))).toBe("PENDING");
});

test("an approval that comes too late is refused, even before the expiry has been logged", () => {
  awaiting()
    .when(expireApproval("1.0"))
    .expect()
    .and(after(60_000))
    .when(approve(), "one")
    .expectRefusal("CONFLICT")
    .when(expireApproval("1.0"))
    .expect("ApprovalExpired");
});

test("a retry needs as many approvers as the call did", () => {
  const retry = resolveCall({ call: "1.0", expectedVersion: null, resolution: "RETRY", result: null });
  const story = awaiting().and(by("one", approve()), by("two", approve()), admitted("1.0"), done(timedOut("1.0")));
  expect(statusIn(story.when(retry, "one").expect("ToolCallResolved", "ToolCallApproved"))).toBe("AWAITING_APPROVAL");
});

test("the starter's approval stops counting once the rule excludes them", () => {
  const lenient = admitCall("a", "1.0", {
    ...verdictFor("refund"),
    approval: { ...TWO_APPROVERS, excludeStarter: false },
  });
  const story = given(
    claimed(),
    modelAskedFor("refund"),
    done(lenient),
    by("starter", approve()),
    by("one", approve()),
  );
  expect(statusIn(story.and(admitted("1.0")))).toBe("AWAITING_APPROVAL");
});
