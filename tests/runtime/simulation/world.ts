import { PerdureError } from "../../../src/domain/core/errors.ts";
import { Topics } from "../../../src/runtime/core/topics.ts";
import { WrongRevisionError } from "../../../src/runtime/log/event-store.ts";

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const never = () => new Promise(() => {});

/** All chance in a run comes from its seed. */
export function chanceFrom(seed) {
  let state = Math.imul(seed, 0x9e3779b1) || 1;
  const next = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
  return {
    next,
    below: (n) => Math.floor(next() * n),
    oneIn: (n) => next() * n < 1,
    of: (items) => items[Math.floor(next() * items.length)],
  };
}

/** The log that all simulated processes share, in memory. `onEvent` hears of each event as it is stored. */
export class SharedLog {
  all = [];
  streams = new Map();
  hints = new Topics();

  constructor(onEvent) {
    this.onEvent = onEvent;
  }

  append(stream, expected, events) {
    const own = this.streams.get(stream) ?? this.streams.set(stream, []).get(stream);
    if (own.length === expected + 1) {
      for (const { id, type, header, hash, content } of events) {
        const stored = {
          id,
          type,
          header,
          hash,
          content,
          stream,
          revision: own.length,
          position: String(this.all.length + 1).padStart(16, "0"),
        };
        own.push(stored);
        this.all.push(stored);
        this.onEvent(stored);
      }
    }
    const last = own[expected + events.length];
    if (last?.id !== events.at(-1).id) throw new WrongRevisionError(stream, expected);
    return last.position;
  }
}

/** One process's way to the outside. It is slow, loses requests and answers, stalls in a freeze, and ends with a crash. */
export class Link {
  isDead = false;
  thawsAt = 0;

  constructor(shared, chance, faults) {
    Object.assign(this, { shared, chance, faults });
  }

  async pass(ms = this.chance.below(this.chance.oneIn(30) ? 1500 : 10)) {
    await sleep(ms);
    while (Date.now() < this.thawsAt) await sleep(this.thawsAt - Date.now());
    if (this.isDead) await never();
  }

  async call(work) {
    const lose = (what) => {
      if (!this.faults.isOn || !this.chance.oneIn(25)) return;
      this.faults.note(what);
      throw new PerdureError("UNAVAILABLE", what);
    };
    await this.pass();
    lose("lost request");
    const answer = await (async () => work())().then(
      (value) => () => value,
      (error) => () => {
        this.faults.note("conflict");
        throw error;
      },
    );
    await this.pass();
    lose("lost reply");
    return answer();
  }

  head = () => this.shared.all.at(-1)?.position ?? "";

  store = {
    logId: "simulated",
    append: (...args) => this.call(() => this.shared.append(...args)),
    read: (stream, from, limit) => this.call(() => this.shared.streams.get(stream)?.slice(from, from + limit) ?? []),
    readAll: (after, limit) => this.call(() => this.shared.all.slice(Number(after), Number(after) + limit)),
    head: () => this.call(this.head),
  };

  /** A hint is late, and with faults it may be lost. */
  bus = {
    publish: (topic, payload) => void this.call(() => this.shared.hints.emit(topic, payload)).catch(() => {}),
    on: (topic, listener) => this.shared.hints.on(topic, (payload) => void this.pass().then(() => listener(payload))),
  };
}
