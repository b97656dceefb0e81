import { vi } from "vitest";
import { DOMAIN } from "../../../src/domain/features.ts";
import { decodeHeader } from "../../../src/domain/log/envelope.ts";
import { resolveCall } from "../../../src/domain/task/call-doubt.ts";
import { cancelTask, pauseTask, resumeTask } from "../../../src/domain/task/lifecycle.ts";
import { dueAt } from "../../../src/domain/task/policy.ts";
import { stateBar } from "../../../src/domain/task/state-bar.ts";
import { waitingFor } from "../../../src/domain/task/status.ts";
import { AgentReader } from "../../../src/runtime/agent/reader.ts";
import { AgentVersions } from "../../../src/runtime/agent/versions.ts";
import { Attachments } from "../../../src/runtime/attachments/attachments.ts";
import { SYSTEM_CLOCK } from "../../../src/runtime/core/clock.ts";
import { Log } from "../../../src/runtime/log/log.ts";
import { TaskRepository } from "../../../src/runtime/task/repository.ts";
import { times } from "../../support/async.ts";
import { asks, completion, repliesIn } from "../../support/scripted-model.ts";
import { Guarantees } from "./guarantees.ts";
import { keyring } from "./keyring.ts";
import { startProcess } from "./process.ts";
import { chanceFrom, Link, SharedLog, sleep } from "./world.ts";

const LEASE_MS = 2000;
const FAULTY_MS = 10_000;
const PERSON = { actor: { id: "person", roles: ["admin"] } };
const CALLS = [
  ["lookup"],
  ["save"],
  ["pay"],
  ["refund"],
  ["sleep", { duration: "2s" }],
  ["ask_person", { question: "Go on?" }],
  ["delegate", { agent: "helper", goal: "Help." }],
];

/** Three processes, a few tasks and a person, through faults and then calm, on a virtual clock. */
class Run {
  guarantees = new Guarantees();
  broken = [];
  processes = [];
  acknowledged = [];
  faults = { isOn: true, met: new Set(), note: (what) => this.faults.met.add(what) };

  constructor(seed) {
    this.chance = chanceFrom(seed);
    this.shared = new SharedLog((stored) => this.check(() => this.guarantees.stored(stored)));
  }

  /** A broken guarantee must not be taken for the failure of a tool or a store. */
  check(look) {
    try {
      return look();
    } catch (error) {
      this.broken.push(error);
    }
  }

  config(link) {
    const { chance, guarantees, faults } = this;
    const work = async (what, answer) => {
      await link.pass(chance.below(chance.oneIn(10) ? 4000 : 200));
      if (!faults.isOn || !chance.oneIn(8)) return answer;
      faults.note(what);
      throw Object.assign(new Error(what), { status: 503 });
    };
    const complete = async (request) => {
      if (!link.isDead) this.check(() => guarantees.asked(request));
      const offered = CALLS.filter(([name]) => request.tools.some((tool) => tool.function.name === name));
      return work(
        "failed model",
        completion(repliesIn(request) >= 3 ? "Done." : asks(...times(1 + chance.below(2), () => chance.of(offered)))),
      );
    };
    const tool = (effect, more) => ({
      description: "A tool",
      input: { type: "object" },
      effect,
      timeout: "3s",
      ...more,
      run: (_input, context) =>
        work(
          "failed tool",
          this.check(() => guarantees.ran(context)),
        ),
    });
    const tools = {
      lookup: tool("read"),
      save: tool("idempotent"),
      pay: tool("irreversible"),
      refund: tool("irreversible", { approval: true }),
    };
    // Each branch passes what it saw to its next call, so a replay that saw anything else would not match.
    const branch = async (flow, name) => {
      const saw = await flow.step("look", () => work("failed step", chance.below(1000))).catch(() => "an error");
      await flow.tool(name, { saw, at: flow.now() }).catch(() => {});
      return name;
    };
    const run = async (flow, { rounds }) => {
      const first = await Promise.race([branch(flow, "save"), branch(flow, "lookup"), flow.sleep("2s")]);
      await Promise.allSettled([branch(flow, "pay"), flow.tool("refund", { first }), flow.agent("helper", "Help.")]);
      return rounds > 1 ? flow.continueAsNew({ rounds: rounds - 1 }) : flow.ask("Go on?").then(() => "Done.");
    };
    return {
      workflows: { process: { tools: Object.keys(tools), delegates: ["helper"], run } },
      models: { default: { complete, timeout: "3s" } },
      tools,
      agents: {
        agent: {
          instructions: "Work.",
          tools: [...Object.keys(tools), "sleep", "ask_person"],
          delegates: ["helper"],
          budget: { steps: 6 },
        },
        helper: { instructions: "Help.", tools: ["lookup", "pay"], budget: { steps: 2 } },
      },
    };
  }

  async start(queue = (request) => this.due(request)) {
    const link = new Link(this.shared, this.chance, this.faults);
    const onError = (error) => error.code === "UNAVAILABLE" || this.broken.push(error);
    const given = {
      id: `p${this.processes.length}`,
      link,
      skewMs: this.chance.below(4000) - 2000,
      config: this.config(link),
      queue,
      onError,
    };
    this.processes.push(await startProcess(given));
    return this.processes.at(-1);
  }

  /** As the queue's read model would answer, but with nothing set aside, so that workers race for each task. */
  due({ worker, limit, now, exceptTasks }) {
    const isGone = ({ link }) => link.isDead || (link.thawsAt > Date.now() && Date.now() - link.frozeAt > LEASE_MS);
    const isFree = (owner) =>
      owner === null || owner === worker || isGone(this.processes.find(({ id }) => id === owner));
    return this.tasks
      .filter((task) => (dueAt(task) ?? Infinity) <= now && isFree(task.claim.worker) && !exceptTasks.includes(task.id))
      .slice(0, limit)
      .map((task) => ({ taskId: task.id, owner: task.claim.worker, revision: task.revision, urgent: false }));
  }

  get tasks() {
    return [...this.guarantees.tasks.values()].map(({ task }) => task);
  }

  get living() {
    return this.processes.filter(({ link }) => !link.isDead);
  }

  /** Sends a command to any process, and again when no answer comes. Refusals are fine. */
  async command(send, acknowledges = undefined) {
    for (let tries = 0; tries < 3; tries++) {
      const outcome = await Promise.race([
        send(this.chance.of(this.living).commands).then(
          () => "done",
          (error) => error,
        ),
        sleep(5000),
      ]);
      if (outcome === "done") return acknowledges && this.acknowledged.push(acknowledges);
      if (outcome && !outcome.code) this.broken.push(outcome);
      if (outcome && outcome.code !== "UNAVAILABLE") return;
    }
  }

  say(task) {
    const text = `said ${Date.now()} ${this.chance.below(1e9)}`;
    void this.command((commands) => commands.send(PERSON, task.id, { text, idempotencyKey: text }), text);
  }

  /** Answers what a task waits for, often twice at once. */
  attend(task) {
    const { chance } = this;
    for (const { id: call, version: expectedVersion, status } of task.calls) {
      const id = `${task.id}.${call}`;
      const resolution = chance.of(["RETRY", "SUCCEEDED", "FAILED"]);
      if (status === "AWAITING_APPROVAL")
        void this.command((commands) => commands.approve(PERSON, id, { expectedVersion, comment: null }));
      if (status === "IN_DOUBT")
        void this.command((commands) =>
          commands.onCall(PERSON, id, () => resolveCall({ call, expectedVersion, resolution, result: null })),
        );
    }
    if (task.lifecycle.paused && !task.lifecycle.ending)
      void this.command((commands) => commands.onTask(PERSON, task.id, resumeTask()));
    if (waitingFor(task).includes("INPUT")) this.say(task);
    if (waitingFor(task).includes("BUDGET"))
      void this.command((commands) => commands.raiseBudget(PERSON, task.id, { steps: task.budget.limits.steps + 3 }));
  }

  async disturb() {
    const { chance, faults } = this;
    const [{ link }, task] = [chance.of(this.living), chance.of(this.tasks)];
    const roll = chance.below(16);
    if (roll < 2) {
      faults.note("crash");
      link.isDead = true;
      await this.start();
    } else if (roll < 4) {
      faults.note("freeze");
      Object.assign(link, { frozeAt: Date.now(), thawsAt: Date.now() + chance.below(3 * LEASE_MS) });
    } else if (task && roll < 6) this.say(task);
    else if (task && roll < 8)
      void this.command((commands) =>
        commands.onTask(PERSON, task.id, chance.oneIn(2) ? pauseTask() : cancelTask(null)),
      );
  }

  async play() {
    for (let n = 0; n < 3; n++) await this.start();
    for (const goal of ["first", "second", "third", "fourth"]) {
      const request = {
        ...(goal === "fourth" ? { agent: "process", input: { rounds: 2 } } : { agent: "agent" }),
        goal,
        subject: null,
        context: null,
        conversation: false,
        priority: "NORMAL",
        idempotencyKey: `key of ${goal}`,
      };
      void this.command((commands) => commands.start(PERSON, request), goal);
    }
    const isOpen = (task) => !task.lifecycle.ending || dueAt(task) !== null;
    for (let elapsed = 0; elapsed < FAULTY_MS || this.tasks.some(isOpen); elapsed += 500) {
      if (elapsed > 600_000)
        throw new Error(
          `A task is stuck:\n${this.tasks
            .filter(isOpen)
            .map((task) => stateBar(task, Date.now()))
            .join("\n")}`,
        );
      this.faults.isOn = elapsed < FAULTY_MS;
      if (this.faults.isOn) await this.disturb();
      for (const task of this.tasks) if (this.chance.oneIn(2)) this.attend(task);
      await sleep(500);
    }
    for (const { link } of this.processes) link.isDead = true;
    const witness = new Log(
      DOMAIN,
      { read: async (stream, from, limit) => this.shared.streams.get(stream)?.slice(from, from + limit) ?? [] },
      keyring,
      SYSTEM_CLOCK,
    );
    await this.guarantees.atTheEnd(
      this.shared.all,
      new AgentReader(
        witness,
        new TaskRepository(witness),
        new AgentVersions(witness, SYSTEM_CLOCK),
        new Attachments({ log: witness }),
      ),
      this.acknowledged,
    );
  }
}

/** Throws on the first broken guarantee. Gives what happened, without the ids that are random. */
export async function simulate(seed) {
  const run = new Run(seed);
  vi.useFakeTimers({ now: 1_900_000_000_000, toFake: ["setTimeout", "clearTimeout", "Date", "performance"] });
  const random = Math.random;
  Math.random = run.chance.next;
  try {
    let isOver = false;
    void run
      .play()
      .catch((error) => run.broken.push(error))
      .finally(() => {
        isOver = true;
      });
    while (!isOver && run.broken.length === 0) await vi.advanceTimersByTimeAsync(500);
  } finally {
    Math.random = random;
    vi.useRealTimers();
  }
  if (run.broken.length > 0)
    throw new Error(
      `Seed ${seed}: ${run.broken[0].message}\nTo see it again: TEST_SEED=${seed} TEST_SEEDS=1 npm test simulation`,
      { cause: run.broken[0] },
    );
  const events = run.shared.all.map(decodeHeader);
  return {
    faults: run.faults.met,
    types: events.map(({ type }) => type),
    trace: events.map(({ at, type, actor }) => `${at} ${type} ${actor.id}`),
  };
}
