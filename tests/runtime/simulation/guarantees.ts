import assert from "node:assert";
import { DOMAIN } from "../../../src/domain/features.ts";
import { taskIdOf } from "../../../src/domain/log/streams.ts";
import { fold } from "../../../src/domain/task/task.ts";
import { peekEvent } from "../../../src/runtime/log/encoding.ts";
import { strictProblem } from "../../support/scripted-model.ts";
import { plainText } from "./keyring.ts";

const ENDINGS = ["TaskCompleted", "TaskFailed", "TaskCancelled"];
const FINISHES = ["ToolCallSucceeded", "ToolCallFailed", "ToolCallRejected", "ToolCallDenied", "ApprovalExpired"];

const ofType = (events, ...types) => events.filter(({ type }) => types.includes(type));

/**
 * The guarantees of docs/architecture.md, checked against the stored events and what the outside world has seen.
 * Read models, seals and erasure need Postgres, and are left to tests/contract/stores and tests/e2e/audit.
 */
export class Guarantees {
  /** By the task's id: its events, its state after them, and the content of the first. */
  tasks = new Map();
  runs = new Map();
  requests = [];
  results = [];
  sent = new Map();

  stored(stored) {
    const id = taskIdOf(stored.stream);
    if (!id) return;
    const { events, task, start } = this.tasks.get(id) ?? { events: [], start: plainText(stored) };
    const event = peekEvent(DOMAIN.taskEvents, stored);
    assert.equal(event.prevHash, events.at(-1)?.hash ?? null, "the chain holds");
    if (ENDINGS.includes(event.type)) assert.deepEqual(ofType(events, ...ENDINGS), [], "a task ends once");
    if (["ModelRequested", "ToolCallStarted"].includes(event.type)) this.intent(event, events);
    if (task?.workflow) this.ofWorkflow(event, events);
    this.tasks.set(id, { events: [...events, event], task: fold(DOMAIN.features, task, event), start });
  }

  ofWorkflow({ type, data }, before) {
    assert.notEqual(data.cause, "replay", "code that has not changed matches its log");
    assert.notEqual(type, "TaskFailed", "the workflow catches every error that it is given");
    const isSame = (earlier) => ["round", "key", "nth"].every((field) => earlier.data[field] === data[field]);
    if (type === "StepRecorded") assert(!ofType(before, type).some(isSame), "a step is recorded once");
  }

  intent({ type, data, actor }, before) {
    assert.equal(
      actor.id,
      `worker:${ofType(before, "TaskClaimed", "TaskReleased").at(-1).data.worker}`,
      "only the owner acts",
    );
    assert.deepEqual(ofType(before, ...ENDINGS), [], "nothing starts after the end");
    assert.notEqual(
      ofType(before, "TaskPaused", "TaskResumed").at(-1)?.type,
      "TaskPaused",
      "nothing starts in a pause",
    );
    if (type === "ModelRequested") {
      const limit = ofType(before, "BudgetRaised").at(-1)?.data.steps ?? before[0].data.budget.limits.steps;
      return assert(ofType(before, "ModelReplied").length < limit, "the budget holds");
    }
    const past = before.filter((event) => event.data.call === data.call);
    const retries = ofType(past, "ToolCallResolved").filter(
      (event) => event.data.resolution === "RETRY" && event.actor.id === "person",
    );
    assert.deepEqual(ofType(past, ...FINISHES), [], "a finished call never starts again");
    if (["pay", "refund"].includes(data.tool))
      assert.equal(
        ofType(past, "ToolCallStarted").length,
        retries.length + ofType(past, "ToolCallPostponed").length,
        "only a person repeats an irreversible call",
      );
    if (data.tool === "refund")
      assert.equal(ofType(past, "ToolCallApproved").length, retries.length + 1, "each attempt has its approval");
  }

  /** A tool has been entered. Gives a result that no other run has. */
  ran({ taskId, idempotencyKey: key }) {
    const ofCall = this.tasks.get(taskId).events.filter(({ data }) => key === `${taskId}.${data.call}`);
    const sent = ofType(ofCall, "ToolCallStarted").length - ofType(ofCall, "ToolCallPostponed").length;
    this.runs.set(key, (this.runs.get(key) ?? 0) + 1);
    assert(this.runs.get(key) <= sent, "a call is recorded before it runs, and runs once for each record");
    this.results.push(`result-${this.results.length}-end`);
    return this.results.at(-1);
  }

  asked(request) {
    this.requests.push(JSON.stringify(request));
    // A request names its task by the goal. The helpers share one.
    const goal = /^\w+/.exec(request.messages[1].content)[0];
    this.sent.set(goal, (this.sent.get(goal) ?? 0) + 1);
    const logged = [...this.tasks.values()]
      .filter(({ start }) => start.includes(`"goal":"${goal}`))
      .flatMap(({ events }) => ofType(events, "ModelRequested"));
    assert(this.sent.get(goal) <= logged.length, "a request is recorded before it is sent");
    assert.equal(strictProblem(request), undefined);
  }

  /** `reader` is of a process that has taken no part. */
  async atTheEnd(all, reader, acknowledged) {
    const rebuilt = new Set();
    for (const [id, { events }] of this.tasks) {
      const task = await reader.require(id);
      for (const { revision } of ofType(events, "ModelRequested"))
        rebuilt.add(JSON.stringify(await reader.comparableRequest(task, revision)));
    }
    assert.deepEqual(
      this.requests.filter((request) => !rebuilt.has(request)),
      [],
      "each request that was sent can be shown",
    );
    const contents = all.map(plainText);
    const times = (text) => contents.filter((content) => content.includes(text)).length;
    assert.deepEqual(
      this.results.filter((result) => times(result) > 1),
      [],
      "each payload is logged once",
    );
    assert.deepEqual(
      acknowledged.filter((text) => times(`"${text}"`) !== 1),
      [],
      "what was acknowledged is stored, once",
    );
  }
}
