import { expect, test } from "vitest";
import { admitCall } from "../../../src/domain/task/call-attempts.ts";
import { argumentsOf } from "../../../src/domain/task/call-payloads.ts";
import { admitted, claimed, done, given, modelAskedFor, succeeded, timedOut, verdictFor } from "../../support/given.ts";

test("when an attempt succeeds after its arguments were replaced, the call shows those that took effect", () => {
  const story = given(claimed(), modelAskedFor({ name: "save", arguments: '{"amount":5}' }), admitted("1.0"));
  story.and(done(timedOut("1.0")), done(admitCall("a", "1.0", verdictFor("save"), { amount: 500 })));
  const shown = () => [story.call("1.0").status, argumentsOf(story.call("1.0"), (at) => story.events[at])];
  expect(shown()).toEqual(["AWAITING_APPROVAL", { amount: 500 }]);
  story.and(done(succeeded("1.0")));
  expect(shown()).toEqual(["SUCCEEDED", { amount: 5 }]);
});
