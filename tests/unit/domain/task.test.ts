import { expect, test } from "vitest";
import { closeTask, sendMessage } from "../../../src/domain/agent/conversation.ts";
import { recordModelFailure } from "../../../src/domain/agent/model-requests.ts";
import { parseDuration } from "../../../src/domain/core/time.ts";
import { summarize } from "../../../src/domain/summary/task-summary.ts";
import { raiseBudget } from "../../../src/domain/task/budget.ts";
import { claimTask, mustRunAlone, releaseTask } from "../../../src/domain/task/claim.ts";
import { cancelTask, pauseTask, resumeTask } from "../../../src/domain/task/lifecycle.ts";
import { dueActions, dueAt } from "../../../src/domain/task/policy.ts";
import {
  AGENT,
  after,
  by,
  claimed,
  done,
  given,
  modelReplied,
  modelRequested,
  modelSaid,
  ran,
  replyWith,
  Story,
} from "../../support/given.ts";

const nextIn = (story) => dueActions(story.task, story.now).map(({ kind }) => kind);

/** Lets the model fail that often, and gives what was planned after each failure. */
function retriesAfter(kind, count, retryAfterMs = null) {
  const story = given(claimed());
  return Array.from({ length: count }, () => {
    story.and(after(100_000), modelRequested());
    const failure = { kind, message: "no", status: null, retryAfterMs };
    return story.apply(recordModelFailure(AGENT, story.task.model.inFlight, failure, { retries: 1, jitter: 0 })).at(-1)
      .data;
  }).map((data) => data.retry ?? data.cause);
}

test("a transient failure is retried, then goes to the fallback, then pauses the task", () => {
  expect(retriesAfter("transient", 4)).toEqual([
    { choice: 0, inMs: 500 },
    { choice: 1, inMs: 0 },
    { choice: 1, inMs: 500 },
    "model",
  ]);
});

test("a refusal is not retried", () => {
  expect(retriesAfter("refused", 2)).toEqual([{ choice: 1, inMs: 0 }, "model"]);
});

test("unreachable models are waited for without end, a minute apart at most", () => {
  expect(retriesAfter("unreachable", 40).at(-1)).toEqual({ choice: 0, inMs: 60_000 });
});

test("Retry-After outweighs the backoff", () => {
  expect(retriesAfter("unreachable", 1, 90_000)).toEqual([{ choice: 0, inMs: 90_000 }]);
});

test("a reply to a request that the task has given up is paid for once, and dropped", () => {
  const story = given(claimed(), modelRequested(), claimed("b"));
  story.when(replyWith(story, 2, ["pay"])).expect({ type: "ModelAbandoned", data: { usage: { costUsd: 0.01 } } });
  story.and(modelRequested());
  story.when(replyWith(story, 2, ["pay"])).expect();
});

test("a request whose worker is gone is booked as an estimate before anything else, also after a cancel", () => {
  const booking = { kind: "bookAbandoned", unbilled: { request: 2, estimate: { estimated: true } } };
  const takenOver = given(claimed(), modelRequested(), claimed("b"));
  expect(dueActions(takenOver.task, takenOver.now)).toMatchObject([booking]);

  const cancelled = given(claimed(), modelRequested());
  cancelled.apply(cancelTask(null), "ana");
  expect(dueActions(cancelled.task, cancelled.now)).toEqual([]);
  expect(dueActions(cancelled.task, dueAt(cancelled.task))).toMatchObject([booking]);
});

test("a task that outlasts two workers runs alone, and after three it pauses", () => {
  const story = given(claimed("a"), claimed("b"));
  expect(mustRunAlone(story.task.claim)).toBe(true);
  story
    .and(claimed("c"))
    .when(claimTask({ worker: "d" }))
    .expect("TaskClaimed", "TaskPaused", "TaskReleased");
  expect(summarize(story.task)).toMatchObject({
    status: "PAUSED",
    error: expect.stringContaining("3 workers in a row"),
  });
  expect(dueAt(story.task)).toBeNull();
});

test("progress clears the suspicion", () => {
  given(claimed("a"), claimed("b"), claimed("c"), ran("lookup"))
    .when(claimTask({ worker: "d" }))
    .expect("TaskClaimed");
});

test("only time held by a live worker counts toward seconds", () => {
  const story = given(
    after(5000),
    claimed(),
    after(1000),
    modelRequested(),
    after(60_000),
    by("ops", sendMessage("hi", null)),
  );
  story.and(claimed("b"), after(2000), done(releaseTask("b")), after(60_000), claimed("c"));
  expect(story.task.budget.usage.activeMs).toBe(3000);
});

test.each([{ steps: 1 }, { tokens: 110 }, { usd: 0.01 }, { seconds: 1 }])(
  "a spent budget of %o waits until it is raised",
  (limit) => {
    const story = given(
      by("ops", raiseBudget(limit, true)),
      claimed(),
      after(1000),
      ran("lookup"),
      done(releaseTask("a")),
    );
    expect(summarize(story.task)).toMatchObject({ status: "WAITING", waitingFor: ["BUDGET"] });
    story.and(by("ops", raiseBudget({ [Object.keys(limit)[0]]: 1000 }, true)));
    expect(summarize(story.task).status).toBe("QUEUED");
  },
);

test("a budget must name a positive limit", () => {
  given()
    .when(raiseBudget({}, true), "ops")
    .expectRefusal("BAD_USER_INPUT")
    .when(raiseBudget({ steps: -1 }, true), "ops")
    .expectRefusal("BAD_USER_INPUT");
});

test("the same call with the same result stops the task; a changing result or a message does not", () => {
  const stuck = given(claimed(), ran("lookup"), ran("lookup"), ran("lookup"), modelRequested());
  expect(stuck.events.at(-1)).toMatchObject({ type: "TaskPaused", data: { cause: "repetition" } });
  const polling = given(claimed(), ran("lookup", 1), ran("lookup", 2), ran("lookup", 3), modelRequested());
  const told = given(
    claimed(),
    ran("lookup"),
    ran("lookup"),
    by("ops", sendMessage("again", null)),
    ran("lookup"),
    modelRequested(),
  );
  expect([polling, told].map((story) => story.events.at(-1).type)).toEqual(["ModelRequested", "ModelRequested"]);
  expect(stuck.and(by("ops", resumeTask()), modelRequested()).events.at(-1).type).toBe("ModelRequested");
});

test("a message that arrives during the last reply keeps the task from completing", () => {
  const story = given(
    claimed(),
    modelRequested(),
    by("ops", sendMessage("wait", null)),
    modelReplied([], { text: "Done." }),
  );
  expect(nextIn(story)).toEqual(["callModel"]);
});

test("a conversation that is closed in mid-step gives its reply first", () => {
  const story = new Story({ conversation: true }).and(claimed(), modelRequested());
  story
    .when(closeTask("request"), "ops")
    .expect("ConversationClosed")
    .and(modelReplied([], { text: "Bye." }));
  expect(nextIn(story)).toEqual(["finish"]);
});

test("an idle conversation is due when its time is up, and not before", () => {
  const story = new Story({ conversation: true }).and(claimed(), modelSaid("Hello."), done(releaseTask("a")));
  expect(dueAt(story.task)).toBe(story.now + AGENT.idleMs);
  expect(nextIn(story.and(after(AGENT.idleMs)))).toEqual(["closeIdle"]);
});

test("repeating a pause or a cancel changes nothing, and an ended task takes no orders", () => {
  const story = given(by("ops", pauseTask())).when(pauseTask(), "ops").expect();
  story
    .and(by("ops", cancelTask(null)))
    .when(cancelTask(null), "ops")
    .expect();
  for (const order of [pauseTask(), resumeTask(), sendMessage("hi", null), raiseBudget({ steps: 9 }, true)]) {
    story.when(order, "ops").expectRefusal("CONFLICT");
  }
});

test("durations are read as people write them, and nothing else is", () => {
  expect(["90s", "1h 30m", "1h30m", "2 Days", "1.5h", "250ms"].map(parseDuration)).toEqual([
    90e3, 54e5, 54e5, 1728e5, 54e5, 250,
  ]);
  expect(["", "30", "1 month", "-5s", "5s later", "1,5h"].map(parseDuration)).toEqual(Array(6).fill(undefined));
});
