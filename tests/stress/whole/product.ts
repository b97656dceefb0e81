import { backgroundJobs } from "../../../src/app/core/roles.ts";
import { dueActions } from "../../../src/domain/task/policy.ts";
import { subjectsProjection } from "../../../src/projections/audit/projection.ts";
import { queueProjection } from "../../../src/projections/queue/projection.ts";
import { deliveriesProjection } from "../../../src/projections/triggers/projection.ts";
import { SYSTEM_CLOCK } from "../../../src/runtime/core/clock.ts";
import { launch } from "../../support/app.ts";
import { scratchStores } from "../../support/scratch.ts";
import { textOnly } from "../../support/scripted-model.ts";

const STALL_MS = 30_000;
/** A timer shorter than this is a backoff, which `settle` waits out. Longer ones fire when a move lets time pass. */
const BACKOFF_MS = 120_000;
const TICK_MS = 250;
const MOST_EVENTS = 1000;
/** How a task says that it needs something which a deploy has removed. */
export const LACKS = /which this server's config lacks/;

/**
 * The real product on real stores, on a clock that the run sets. The scheduler's jobs are the real ones too, and make
 * their rounds in `settle`, so that the run knows when nothing more will happen.
 */
export class Product {
  now = Date.parse("2031-01-02T09:00:00Z");
  /** What earlier processes logged. */
  earlierLogs = [];
  /** The tenant that `api` acts in, if any. `whole` spans all. */
  tenant = undefined;
  /** Each restart splits the read models another way. */
  partitions = 1;

  constructor(world, config) {
    this.world = world;
    this.config = config;
  }

  async start() {
    this.stores ??= await scratchStores();
    const options = { roles: ["api", "worker", "projector"], clock: { ...SYSTEM_CLOCK, now: () => this.now } };
    this.whole = await launch({ ...this.config(), projector: { partitions: this.partitions } }, this.stores, options);
    const own = this.tenant && { "Perdure-Tenant": this.tenant };
    const as = (token, headers) => this.whole.as(token, { ...(token !== "neighbour" && own), ...headers });
    this.api = { ...this.whole, ...as("admin"), as };
    this.jobs = backgroundJobs(this.api.app.core);
    return this;
  }

  async restart() {
    await this.api.app.stop();
    this.earlierLogs.push(...this.api.logged);
    this.partitions = (this.partitions % 3) + 1;
    await this.start();
  }

  reload() {
    return this.api.reload(this.config());
  }

  get logged() {
    return [...this.earlierLogs, ...this.api.logged];
  }

  /** Waits until each task has ended, waits for something, or is held up by the world. */
  async settle() {
    const { log, readModels } = this.api.app.core;
    const { signal } = new AbortController();
    for (let last = {}; ; ) {
      const head = await log.head();
      if (head !== last.head) last = { head, at: performance.now() };
      await readModels.reachHead(queueProjection, STALL_MS);
      const busy = await this.busyTasks();
      if (busy.length === 0) {
        // Jobs look for their work in these two groups without waiting for them.
        await Promise.all(
          [deliveriesProjection, subjectsProjection].map((each) => readModels.reachHead(each, STALL_MS)),
        );
        await Promise.all(this.jobs.map((job) => job.run(signal)));
        if ((await log.head()) === head) return;
        continue;
      }
      if (performance.now() - last.at > STALL_MS || busy.some(({ revision }) => revision > MOST_EVENTS)) {
        throw new Error(`A task gets nowhere: ${await this.describe(busy[0].id)}`);
      }
      this.now = Math.max(this.now + TICK_MS, Math.min(...busy.map(({ dueAt }) => dueAt)));
      await readModels.beyond([queueProjection], head, AbortSignal.timeout(50));
    }
  }

  async describe(id) {
    const events = (await this.api.events(id)).slice(-12).map(({ type, data }) => `${type} ${JSON.stringify(data)}`);
    const warnings = this.logged.slice(-3).map((line) => JSON.stringify(line));
    return [id, (await this.api.task(id)).stateBar, ...events, ...warnings].join("\n");
  }

  async busyTasks() {
    const due = await this.api.app.core.sql.query(
      `select task_id as id, revision, due_at_ms::float8 as "dueAt", owner from perdure_read.queue where due_at_ms <= $1`,
      [this.now + BACKOFF_MS],
    );
    const held = [...this.world.held];
    const prompts = held.flatMap(({ prompt }) => prompt ?? []);
    const requestsHeld = prompts.length;
    let busy = [];
    for (const task of due) {
      if (task.owner !== null && held.some(({ taskId }) => taskId === task.id)) continue;
      // A request does not say which task sent it, and a fork may send the very same one.
      const index =
        task.owner !== null && prompts.length > 0 ? prompts.indexOf(await this.promptInFlight(task.id)) : -1;
      if (index >= 0) prompts.splice(index, 1);
      else busy.push(task);
    }
    if (requestsHeld - prompts.length >= this.world.concurrency) {
      const inLine = await Promise.all(busy.map((task) => this.awaitsSlot(task)));
      busy = busy.filter((_, index) => !inLine[index]);
    }
    if (busy.some(({ owner }) => owner !== null)) return busy;
    const errors = await Promise.all(busy.map(({ id }) => this.api.fields(id, "error")));
    return busy.filter((_, index) => !LACKS.test(errors[index].error));
  }

  async awaitsSlot({ id, owner }) {
    const { task } = await this.api.app.core.tasks.load(id);
    // The workflow asks its model directly after its first step.
    const asks = task.workflow ? task.model.steps === 1 : dueActions(task, this.now)[0]?.kind === "callModel";
    return owner !== null && asks;
  }

  async promptInFlight(id) {
    const { inFlight } = (await this.api.app.core.tasks.load(id)).task.model;
    const request = inFlight === null ? undefined : await this.api.request(id, inFlight);
    return request ? JSON.stringify(textOnly(request.messages)) : undefined;
  }
}
