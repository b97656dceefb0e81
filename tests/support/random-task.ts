import fc from "fast-check";
import { holdForCap, recordAbandoned } from "../../src/domain/agent/billing.ts";
import { closeTask, sendMessage } from "../../src/domain/agent/conversation.ts";
import { recordModelFailure } from "../../src/domain/agent/model-requests.ts";
import { finishTask } from "../../src/domain/agent/policy.ts";
import { PerdureError } from "../../src/domain/core/errors.ts";
import { approveCall, denyCall, expireApproval } from "../../src/domain/task/approvals.ts";
import { raiseBudget } from "../../src/domain/task/budget.ts";
import { admitCall, recordOutcome } from "../../src/domain/task/call-attempts.ts";
import { recordReconciliation, resolveCall } from "../../src/domain/task/call-doubt.ts";
import { releaseTask } from "../../src/domain/task/claim.ts";
import { cancelTask, pauseTask, resumeTask } from "../../src/domain/task/lifecycle.ts";
import { dueActions, dueAt } from "../../src/domain/task/policy.ts";
import { AGENT, claimed, failed, modelRequested, replyWith, Story, succeeded, timedOut, verdictFor } from "./given.ts";

export const SEED = Number(process.env.TEST_SEED ?? 20_300_101);

const TEXTS = ["plain", "nul \0 byte", "half \ud83d", "</perdure:state>", "中文 😀", "back\\u0000slash"];
const REPLIES = [
  ["lookup"],
  ["pay"],
  ["refund"],
  ["save", "refund"],
  ["pay", "pay", "lookup"],
  ["refund", "refund"],
  ["nothing"],
  [],
];
const PEOPLE = ["one", "two", "starter"];
const pick = (items, n) => items[n % items.length];

/** A task under a worker, a model, tools and people that act in any order, also late, twice or out of turn. */
export class RandomTask extends Story {
  /** Every request that was sent, and every attempt that was started. None is ever forgotten, so any can answer late. */
  requests = [];
  attempts = [];

  /** A refusal is a fine outcome of a move; any other error is a fault. */
  play([name, a, b]) {
    try {
      MOVES[name](this, a, b);
    } catch (error) {
      if (!(error instanceof PerdureError)) throw error;
    }
  }

  /** What a worker would do next. */
  work(a = 0) {
    if (this.worker === null) return (dueAt(this.task) ?? Infinity) <= this.now && this.and(claimed("a"));
    const { kind, call } = pick(dueActions(this.task, this.now), a) ?? {};
    const busy = this.task.model.inFlight !== null || this.task.calls.some(({ status }) => status === "RUNNING");
    if (kind === undefined) return busy || this.apply(releaseTask(this.worker));
    if (kind === "runCall") return this.admit(call);
    const cap = { agent: null, period: "day", measure: "usd", limit: 1, until: this.now + 1000 };
    const { unbilled } = this.task.billing;
    if (kind === "bookAbandoned") return this.apply(recordAbandoned(unbilled.request, unbilled.estimate));
    if (kind === "callModel") return a % 31 === 1 ? this.apply(holdForCap(cap)) : this.sendRequest();
    const finding = pick(
      [
        { kind: "succeeded", result: "found" },
        { kind: "failed", message: "no" },
        { kind: "unknown", message: "?" },
      ],
      a,
    );
    if (kind === "reconcile") return this.apply(recordReconciliation(call.id, call.attempt, finding));
    return this.apply(
      kind === "finish" ? finishTask() : kind === "closeIdle" ? closeTask("idle") : expireApproval(call.id),
    );
  }

  admit(call) {
    const finding = call.tool ? verdictFor(call.tool) : { rejected: "tool", message: "There is no such tool." };
    const [event] = this.apply(admitCall(this.worker, call.id, finding));
    if (event.type === "ToolCallStarted") this.attempts.push(event.data);
  }

  sendRequest() {
    this.and(modelRequested());
    if (this.task.model.inFlight !== null) this.requests.push({ revision: this.task.revision, body: this.request });
  }
}

/** Mostly the latest of something, sometimes an older one. */
const recent = (items, n) => items.at(-1 - (n % 4 === 0 ? (n >> 2) % 4 : 0));

function onCall(simulation, wanted, a, command) {
  const fitting = simulation.task.calls.filter(({ status }) => status === wanted);
  const call = pick(a % 5 === 0 ? simulation.task.calls : fitting, a);
  if (call) simulation.apply(command(call), pick(PEOPLE, a >> 1));
}

const MOVES = {
  work: (simulation, a) => simulation.work(a),
  crash: (simulation, a) => simulation.worker !== null && simulation.and(claimed(`w${a}`)),
  reply(simulation, a, b) {
    const request = recent(simulation.requests, a)?.revision;
    if (request)
      simulation.apply(
        replyWith(simulation, request, pick(REPLIES, b), { text: pick(TEXTS, a), finish: a % 9 ? "stop" : "length" }),
      );
  },
  modelFails(simulation, a, b) {
    const failure = {
      kind: pick(["transient", "unreachable", "refused"], b),
      message: pick(TEXTS, a),
      status: null,
      retryAfterMs: null,
    };
    simulation.apply(
      recordModelFailure(AGENT, recent(simulation.requests, a)?.revision ?? -1, failure, { retries: 1, jitter: 0 }),
    );
  },
  outcome(simulation, a, b) {
    const running = simulation.attempts.filter(({ call }) => simulation.call(call)?.status === "RUNNING");
    const { call, attempt } = (a % 3 === 0 ? recent(simulation.attempts, b) : pick(running, a)) ?? {};
    if (call) simulation.apply(pick([succeeded, succeeded, failed, timedOut], b)(call, attempt, pick(TEXTS, a)));
  },
  /** An attempt that was never sent cannot answer later. */
  notSent(simulation, a, b) {
    const isUnanswered = ({ call, attempt }) =>
      ["RUNNING", "IN_DOUBT"].includes(simulation.call(call)?.status) && simulation.call(call).attempt === attempt;
    const unsent = pick(simulation.attempts.filter(isUnanswered), a);
    if (!unsent) return;
    const outcome = { kind: "failed", message: "Not sent.", unsent: pick(["serverAway", "taskLost"], b) };
    simulation.apply(recordOutcome({ call: unsent.call, attempt: unsent.attempt, outcome, retries: 1 }));
    simulation.attempts = simulation.attempts.filter((each) => each !== unsent);
  },
  serverListsTools(simulation) {
    const data = { agentVersion: "with-tools", caps: AGENT.budget.caps };
    if (simulation.task.revision === 0) simulation.apply(() => [{ type: "AgentVersionResolved", data, content: null }]);
  },
  approve: (simulation, a, b) =>
    onCall(simulation, "AWAITING_APPROVAL", a, ({ id, version }) => {
      const edit = b % 7 === 0 ? { arguments: { b }, verdict: { ...verdictFor("refund"), approval: null } } : undefined;
      return approveCall({ call: id, expectedVersion: b % 5 === 1 ? null : version, comment: pick(TEXTS, b), edit });
    }),
  deny: (simulation, a, b) => onCall(simulation, "AWAITING_APPROVAL", a, ({ id }) => denyCall(id, pick(TEXTS, b))),
  resolve: (simulation, a, b) =>
    onCall(simulation, "IN_DOUBT", a, ({ id, version }) =>
      resolveCall({
        call: id,
        expectedVersion: version,
        resolution: pick(["RETRY", "RETRY", "SUCCEEDED", "FAILED"], b),
        result: null,
      }),
    ),
  message: (simulation, a, b) => simulation.apply(sendMessage(pick(TEXTS, a), b % 2 ? `key${b % 3}` : null), "starter"),
  pause: (simulation) => simulation.apply(pauseTask(), "one"),
  resume: (simulation) => simulation.apply(resumeTask(), "one"),
  raise: (simulation, a) => simulation.apply(raiseBudget({ steps: 1 + (a % 12) }, true), "one"),
  end: (simulation, a) =>
    a % 3 === 0 && simulation.apply(a % 2 ? cancelTask(pick(TEXTS, a)) : closeTask("request"), "one"),
  wait(simulation, a) {
    simulation.now += pick([300, 2000, 2000, 70_000, 4_000_000], a);
  },
};

const WEIGHTS = {
  work: 40,
  reply: 14,
  outcome: 14,
  approve: 14,
  resolve: 6,
  resume: 4,
  wait: 4,
  crash: 3,
  message: 3,
  modelFails: 2,
};
const names = Object.keys(MOVES).flatMap((name) => Array(WEIGHTS[name] ?? 1).fill(name));
const number = fc.noBias(fc.nat(999));

export const moves = fc.array(fc.tuple(fc.noBias(fc.constantFrom(...names)), number, number), {
  maxLength: 300,
  size: "max",
});
