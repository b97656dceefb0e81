import { expect, test } from "vitest";
import { noticesOf } from "../../../src/domain/notifications/notices.ts";
import { recordOutcome } from "../../../src/domain/task/call-attempts.ts";
import { cancelTask } from "../../../src/domain/task/lifecycle.ts";
import { admitted, after, by, claimed, done, given, modelAskedFor } from "../../support/given.ts";

const away = (attempt) =>
  recordOutcome({
    call: "1.0",
    attempt,
    retries: 0,
    outcome: { kind: "failed", message: "Away.", unsent: "serverAway" },
  });

test("a call that waits for its server backs off, and calls for attention after a quarter of an hour", () => {
  const story = given(claimed(), modelAskedFor("pay"));
  const start = story.now;
  const waits = [];
  while (noticesOf({ type: "TaskReleased" }, story.task, null).length === 0 && waits.length < 100) {
    story.and(after(waits.at(-1) ?? 0), admitted("1.0"));
    waits.push(story.apply(away(waits.length + 1))[0].data.retryInMs);
  }
  expect([waits[0], waits.at(-1), Math.round((story.now - start) / 60_000)]).toEqual([250, 30_000, 15]);
});

test("a call that was cancelled as it found its server away is not left in doubt", () => {
  const story = given(
    claimed(),
    modelAskedFor("pay"),
    admitted("1.0"),
    by("operator", cancelTask(null)),
    done(away(1)),
  );
  expect(story.call("1.0").status).toBe("FAILED");
});
