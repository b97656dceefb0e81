import { randomBytes } from "node:crypto";
import { taskIdOf } from "../../src/domain/log/streams.ts";
import { PRIORITIES } from "../../src/domain/task/events.ts";
import { needsKey } from "../../src/domain/task/needs.ts";
import { dueAt } from "../../src/domain/task/policy.ts";
import { Notifier } from "../../src/runtime/core/notifier.ts";
import { Topics } from "../../src/runtime/core/topics.ts";
import { checkAppend, START, WrongRevisionError } from "../../src/runtime/log/event-store.ts";
import { firstPage } from "../../src/runtime/log/pages.ts";
import { Worker } from "../../src/runtime/worker/worker.ts";
import { VirtualClock } from "./virtual-clock.ts";

/** The event store in memory. It passes the same contract as the real ones. */
export class MemoryStore {
  logId = randomBytes(8).toString("hex");
  #all = [];
  #streams = new Map();
  #listeners = new Set();

  async append(stream, expected, events) {
    checkAppend(stream, events);
    const own = this.#streams.get(stream) ?? [];
    if (own.length === expected + 1) {
      this.#streams.set(stream, own);
      for (const { id, type, header, hash, content, mac } of events) {
        const position = String(this.#all.length + 1).padStart(16, "0");
        const stored = { id, type, header, hash, content, mac, stream, revision: own.length, position };
        own.push(stored);
        this.#all.push(stored);
      }
      for (const listener of this.#listeners) listener(stream);
    }
    if (events.some(({ id }, index) => own[expected + 1 + index]?.id !== id))
      throw new WrongRevisionError(stream, expected);
    return own[expected + events.length].position;
  }

  async read(stream, from, limit) {
    return firstPage(this.#streams.get(stream)?.slice(from, from + limit) ?? [], limit);
  }

  async readAll(after, limit) {
    return firstPage(this.#all.slice(Number(after), Number(after) + limit), limit);
  }

  async head() {
    return this.#all.at(-1)?.position ?? START;
  }

  events() {
    return [...this.#all];
  }

  onAppend(listener) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  async *subscribe(after, signal) {
    // It sets no timer, so it needs no clock.
    const notifier = new Notifier(undefined);
    const stopListening = this.onAppend(notifier.notify);
    for (let seen = Number(after); !signal.aborted; await notifier.wait(Infinity, signal)) {
      const events = firstPage(this.#all.slice(seen), Infinity);
      seen += events.length;
      if (seen < this.#all.length) notifier.notify();
      if (events.length > 0) yield events;
    }
    stopListening();
  }
}

/** A double of the keyring, with owners' keys only. */
export class MemoryKeyring {
  #owners = new Map();
  deployment = this.#create(null);

  #create(name) {
    const ref = randomBytes(16).toString("hex");
    const owner = { ref, name, key: { id: ref, secret: randomBytes(32) } };
    this.#owners.set(ref, owner);
    return owner;
  }

  /** Nothing here is sealed, so there is no signing key. */
  signer = { all: async () => [], requiresMacs: async () => true };

  owners = () => [...this.#owners.values()];
  createOwner = async () => this.#create(null);
  byRef = async (ref) => this.#owners.get(ref);
  byName = async (name) => this.#named(name);
  ensure = async (name) => this.#named(name) ?? this.#create(name);
  destroy = async (ref) => this.#owners.delete(ref);

  #named(name) {
    return this.owners().find((owner) => owner.name === name);
  }
}

/** What the processes of one test share: the log, the keys, the time, and which workers are alive. */
export class MemoryCluster {
  /** For keep-memory-logs.ts. */
  static onCreate = (_cluster) => {};

  store = new MemoryStore();
  keyring = new MemoryKeyring();
  liveWorkers = new Set();
  #topics = new Topics();
  /** In the order in which they were started. */
  taskIds = new Set();

  bus = {
    publish: (topic, payload = null) => this.#topics.emit(topic, payload),
    on: (...args) => this.#topics.on(...args),
  };

  constructor(clock = new VirtualClock()) {
    this.clock = clock;
    this.store.onAppend((stream) => taskIdOf(stream) && this.taskIds.add(taskIdOf(stream)));
    MemoryCluster.onCreate(this);
  }

  /** One process's store and clock. After `kill`, no call of its is answered and no timer of its fires. */
  connect() {
    let isDead = false;
    const { store, clock } = this;
    const unlessDead =
      (name) =>
      (...args) =>
        isDead ? new Promise(() => {}) : store[name](...args);
    return {
      store: {
        logId: store.logId,
        subscribe: (...args) => store.subscribe(...args),
        ...Object.fromEntries(["append", "read", "readAll", "head"].map((name) => [name, unlessDead(name)])),
      },
      clock: {
        now: clock.now,
        elapsedMs: clock.elapsedMs,
        setTimer: (ms, callback) => clock.setTimer(ms, () => isDead || callback()),
      },
      kill() {
        isDead = true;
      },
    };
  }

  /** The tasks that need a worker now or later, with when. */
  async scheduled(repository) {
    const folds = await Promise.all([...this.taskIds].map((id) => repository.load(id)));
    return folds.map(({ task }) => ({ task, at: dueAt(task) })).filter(({ at }) => at !== null);
  }

  /** Starts a worker whose queue is folded from the log, and never lags. */
  startWorker(deps) {
    const take = async ({ worker, limit, urgentLimit, now, exceptTasks, exceptVersions }) => {
      const isFree = ({ worker: owner }) => owner === null || owner === worker || !this.liveWorkers.has(owner);
      const rank = ({ priority }) => PRIORITIES.indexOf(priority);
      return (await this.scheduled(deps.tasks))
        .filter(({ task, at }) => at <= now && isFree(task.claim))
        .map(({ task }) => task)
        .filter((task) => !exceptTasks.includes(task.id) && !exceptVersions.includes(needsKey(task)))
        .sort((a, b) => rank(a) - rank(b) || a.updatedAt - b.updatedAt)
        .filter((task, index) => index < limit + (task.priority === "URGENT" ? urgentLimit : 0))
        .map(({ id, claim, revision, priority }) => ({
          taskId: id,
          owner: claim.worker,
          revision,
          urgent: priority === "URGENT",
        }));
    };
    const worker = new Worker({ ...deps, queue: { take } });
    this.liveWorkers.add(deps.id);
    this.store.onAppend(worker.wake);
    worker.start();
    return worker;
  }
}
