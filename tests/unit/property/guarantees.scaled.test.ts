import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { comparableBody as bodyOf } from "../../../src/domain/agent/request/logged.ts";
import { expand } from "../../../src/domain/agent/request/splice.ts";
import { DOMAIN } from "../../../src/domain/features.ts";
import { readPayload } from "../../../src/domain/log/event-type.ts";
import { callEvents } from "../../../src/domain/task/call-events.ts";
import { dueAt } from "../../../src/domain/task/policy.ts";
import { statusOf, waitingFor } from "../../../src/domain/task/status.ts";
import { evolve, fold } from "../../../src/domain/task/task.ts";
import { AGENT } from "../../support/given.ts";
import { moves, RandomTask, SEED } from "../../support/random-task.ts";
import { scaled } from "../../support/scale.ts";
import { strictProblem } from "../../support/scripted-model.ts";

const ENDINGS = ["TaskCompleted", "TaskFailed", "TaskCancelled"];
const FINISHES = ["ToolCallSucceeded", "ToolCallFailed", "ToolCallRejected", "ToolCallDenied", "ApprovalExpired"];

/** Each property gets the same orders from the seed, so each order is played once. */
const simulations = new Map();
afterAll(() => simulations.clear());

function play(played, conversation) {
  const simulation = new RandomTask({ conversation });
  for (const move of played) simulation.play(move);
  return simulation;
}

function forEveryOrder(check) {
  const property = fc.property(moves, fc.boolean(), (played, conversation) => {
    const key = JSON.stringify([played, conversation]);
    if (!simulations.has(key)) simulations.set(key, play(played, conversation));
    check(simulations.get(key));
  });
  fc.assert(property, { seed: SEED, numRuns: scaled({ small: 300, full: 1000 }) });
}

/** Each event of these types, with the events before it. The checks read only the log, never the folded state. */
function each(events, types, check) {
  for (const event of events.filter(({ type }) => types.includes(type))) check(event, events.slice(0, event.revision));
}

const ofType = (events, ...types) => events.filter(({ type }) => types.includes(type));
const aboutCall = (events, { data }) => events.filter((event) => event.data.call === data.call);

test("the simulation reaches every event of the loop, its calls and its budget, so the properties below are not empty", () => {
  const seen = new Set();
  forEveryOrder(({ events }) => {
    for (const { type } of events) seen.add(type);
  });
  const { WaitAnswered, UndoRequested, ToolCallReplayed, ToolCallWithdrawn, ...ofCalls } = callEvents;
  const loop = [
    ...["TaskStarted", "TaskPaused", "TaskResumed", "TaskCompleted", "TaskFailed", "TaskCancelled"],
    ...["TaskClaimed", "TaskReleased", "MessageReceived", "ConversationClosed"],
    ...["ModelRequested", "ModelReplied", "ModelFailed", "ModelAbandoned", "BudgetRaised", "SpendCapReached"],
    "AgentVersionResolved",
    ...Object.keys(ofCalls),
  ];
  expect(loop.filter((type) => !seen.has(type))).toEqual([]);
});

test("a finished call never starts again, and an irreversible one starts again only after a person's RETRY", () => {
  forEveryOrder(({ events }) =>
    each(events, ["ToolCallStarted"], (started, before) => {
      const past = aboutCall(before, started);
      const resolutions = ofType(past, "ToolCallResolved");
      expect(ofType(past, ...FINISHES)).toEqual([]);
      expect(resolutions.filter(({ data }) => data.resolution !== "RETRY" || data.by !== "person")).toEqual([]);
      if (started.data.effect === "irreversible")
        expect(ofType(past, "ToolCallStarted")).toHaveLength(
          resolutions.length + ofType(past, "ToolCallPostponed").length,
        );
    }),
  );
});

test("a gated call starts only with two approvers of its present version, neither the starter", () => {
  forEveryOrder(({ events }) =>
    each(events, ["ToolCallStarted"], (started, before) => {
      const past = aboutCall(before, started);
      const since = ofType(past, "ToolCallAssessed", "ToolCallEdited", "ToolCallResolved").at(-1).revision;
      const approvers = ofType(past, "ToolCallApproved").filter(({ revision }) => revision > since);
      expect(approvers.map(({ actor }) => actor.id).sort()).toEqual(
        started.data.tool === "refund" ? ["one", "two"] : [],
      );
    }),
  );
});

test("only the owner of a task that is neither paused nor ended logs an intent, within budget and cap", () => {
  forEveryOrder(({ events }) =>
    each(events, ["ModelRequested", "ToolCallStarted"], (intent, before) => {
      expect(ofType(before, ...ENDINGS)).toEqual([]);
      expect(ofType(before, "TaskPaused", "TaskResumed").at(-1)?.type).not.toBe("TaskPaused");
      expect(intent.actor.id).toBe(`worker:${ofType(before, "TaskClaimed", "TaskReleased").at(-1).data.worker}`);
      const limit = ofType(before, "BudgetRaised").at(-1)?.data.steps ?? AGENT.budget.limits.steps;
      if (intent.type === "ModelRequested") expect(ofType(before, "ModelReplied").length).toBeLessThan(limit);
      const paid = ofType([...before, intent], "ToolCallStarted").filter(({ data }) => data.tool === "pay");
      expect(new Set(paid.map(({ data }) => data.call)).size).toBeLessThanOrEqual(2);
    }),
  );
});

test("each model request is booked once, and before the next is made", () => {
  const OUTCOMES = ["ModelReplied", "ModelFailed", "ModelAbandoned"];
  forEveryOrder(({ events }) =>
    each(events, ["ModelRequested"], (_intent, before) => {
      const requests = ofType(before, "ModelRequested").map(({ revision }) => revision);
      expect(ofType(before, ...OUTCOMES).map(({ data }) => data.request)).toEqual(requests);
    }),
  );
});

test("a task ends once, and completes only when the model has seen every message", () => {
  forEveryOrder(({ events }) => {
    expect(ofType(events, ...ENDINGS).length).toBeLessThanOrEqual(1);
    each(events, ["TaskCompleted"], (_completed, before) => {
      expect(ofType(before, "MessageReceived", "ModelRequested").at(-1).type).toBe("ModelRequested");
    });
  });
});

test("no task is ever stuck: after every event it has ended, is paused, is due, or says what it waits for", () => {
  forEveryOrder(({ events }) => {
    let task = fold(DOMAIN.features, undefined, events[0]);
    const stuck = events.slice(1).filter((event) => {
      task = evolve(task, event);
      const waitsForPeople = waitingFor(task).some((reason) => reason !== "TIMER");
      return ["QUEUED", "RUNNING", "WAITING"].includes(statusOf(task)) && dueAt(task) === null && !waitsForPeople;
    });
    expect(stuck).toEqual([]);
  });
});

test("every request keeps the strict order of roles, and is rebuilt exactly from the stored events", () => {
  forEveryOrder(({ events, requests }) => {
    const stored = JSON.parse(JSON.stringify(events));
    const sources = (source) => (source === "agent" ? AGENT : stored[source].content);
    let prompt = null;
    const rebuilt = ofType(stored, "ModelRequested").map(({ content }) => {
      prompt = expand(prompt ?? undefined, content.splice, sources);
      return [JSON.stringify(bodyOf(prompt)), prompt.digest === content.digest, strictProblem(bodyOf(prompt))];
    });
    expect(rebuilt).toEqual(requests.map(({ body }) => [JSON.stringify(body), true, undefined]));
  });
});

test("the stored events fold to the live state, without the content that the state does not quote", () => {
  forEveryOrder(({ events, task }) => {
    const read = JSON.parse(JSON.stringify(events)).map((event) => {
      const { data, content } = readPayload(DOMAIN.taskEvents, event.type, 1, event);
      return { ...event, data, content: DOMAIN.events[event.type].quotedInState ? content : null };
    });
    expect(read.reduce((task, event) => fold(DOMAIN.features, task, event), undefined)).toEqual(task);
  });
});
