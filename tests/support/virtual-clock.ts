import { setImmediate } from "node:timers/promises";

/** A `Clock` that stands still until a test advances it. */
export class VirtualClock {
  #time;
  #timers = new Set();

  constructor(start = "2030-01-01T12:00:00Z") {
    this.#time = Date.parse(start);
  }

  now = () => this.#time;
  elapsedMs = () => this.#time;

  setTimer = (ms, callback) => {
    const timer = { at: this.#time + Math.max(ms, 0), callback };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  };

  /** For a scripted model or a tool that takes time. */
  sleep = (ms) => new Promise((resolve) => this.setTimer(ms, resolve));

  /** Lets everything run that waits for no timer. Work on large values takes a few turns of the event loop. */
  async settle() {
    for (let turn = 0; turn < 3; turn++) await setImmediate();
  }

  /** Fires each timer at its own time, and lets what follows from it run before the next. */
  async advance(ms) {
    const end = this.#time + ms;
    while (await this.fireNext(end));
    this.#time = end;
  }

  /** Skips ahead at once, as over a suspend: each timer that is overdue then fires once. It costs the same for any span. */
  async jump(ms) {
    await this.settle();
    this.#time += ms;
    await this.advance(0);
  }

  /** Says whether there was a timer up to `end`. */
  async fireNext(end = Infinity) {
    await this.settle();
    const next = [...this.#timers].reduce((first, timer) => (first && first.at <= timer.at ? first : timer), undefined);
    if (!next || next.at > end) return false;
    this.#timers.delete(next);
    this.#time = Math.max(this.#time, next.at);
    next.callback();
    return true;
  }

  /** Advances only as far as the promise needs to settle. */
  async run(promise) {
    let isSettled = false;
    const done = () => {
      isSettled = true;
    };
    promise.then(done, done);
    await this.settle();
    while (!isSettled && (await this.fireNext())) await this.settle();
    return promise;
  }
}
