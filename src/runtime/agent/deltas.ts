import { LRUCache } from "lru-cache";
import type { Redaction } from "../../domain/redaction/redaction.ts";
import { StreamRedaction } from "../../domain/redaction/stream-redaction.ts";
import type { Bus } from "../cluster/ports.ts";
import { upTo } from "../core/cache-size.ts";
import { type Clock, expiringAfter } from "../core/clock.ts";
import { Topics } from "../core/topics.ts";

/** A reply as far as it has been written. `revision` is that of its `ModelRequested` event. */
export interface Draft {
  revision: number;
  text: string;
}

/** A place in a task's draft. A piece says where it belongs, and a follower how far it has come. */
interface Place {
  taskId: string;
  revision: number;
  offset: number;
}

interface DraftWriter {
  write(text: string): void;
  /** Call it only if the reply is complete, since it could end in half a secret. */
  end(): void;
  /** Forgets the text. */
  close(): void;
}

interface Followed extends Draft {
  /** Whether the rest has been asked for since the last piece that fitted. */
  hasAsked: boolean;
  stopRenewing(): void;
}

const DELTA = "delta";
const WATCHING = "watching";
const WATCH_RENEWAL_MS = 3000;
/** Text is sent in pieces that fit in a payload of the bus even if every character needs an escape. */
const PIECES = /[\s\S]{1,500}/gu;

/**
 * Carries drafts from the worker that writes them to their followers, in any process. A draft is never stored, and goes on
 * the bus only for a task that somebody has lately asked for. Whoever asks says how much they have, and the worker sends
 * the rest. That serves a follower who joins late, and makes up for a piece that the bus has lost.
 */
export class Deltas {
  private readonly changes = new Topics<void>();
  private readonly followed = new Map<string, Followed>();
  private readonly askers = new Topics<Place>();
  private readonly watched = new LRUCache<string, true>({
    ...upTo(20_000),
    ...expiringAfter(this.clock, 3 * WATCH_RENEWAL_MS),
  });

  constructor(
    private readonly bus: Bus,
    private readonly clock: Clock,
  ) {
    bus.on(WATCHING, (payload) => {
      const place = payload as unknown as Place;
      this.watched.set(place.taskId, true);
      this.askers.emit(place.taskId, place);
    });
    bus.on(DELTA, (payload) => this.receive(payload as unknown as Place & Draft));
  }

  /** Publishes one reply, redacted. */
  writer(taskId: string, revision: number, redaction: Redaction): DraftWriter {
    const stream = new StreamRedaction(redaction);
    // Text is redacted only once somebody follows it.
    let [shown, unseen] = ["", ""];
    const publishFrom = (from: number, more = "") => {
      const unsent = (from < shown.length ? shown.slice(from) : "") + more;
      let offset = Math.min(from, shown.length);
      shown += more;
      for (const text of unsent.match(PIECES) ?? []) {
        this.bus.publish(DELTA, { taskId, revision, offset, text });
        offset += text.length;
      }
    };
    const redactUnseen = () => {
      const more = unseen === "" ? "" : stream.add(unseen);
      unseen = "";
      return more;
    };
    let stopAnswering: (() => void) | undefined;
    return {
      write: (text) => {
        stopAnswering ??= this.askers.on(taskId, (asked) =>
          publishFrom(asked.revision === revision ? asked.offset : 0, redactUnseen()),
        );
        unseen += text;
        if (this.watched.has(taskId)) publishFrom(shown.length, redactUnseen());
      },
      end: () => {
        if (unseen === "") publishFrom(shown.length, stream.end());
      },
      close: () => {
        stopAnswering?.();
        stopAnswering = () => {};
      },
    };
  }

  get listeners(): number {
    return this.changes.size;
  }

  /** Keeps `draft` up to date with the task's latest reply, until `stop`. The followers in one process share it. */
  follow(taskId: string, onChange: () => void): { draft: Readonly<Draft>; stop(): void } {
    const stopListening = this.changes.on(taskId, onChange);
    const draft = this.followed.get(taskId) ?? this.watch(taskId);
    return {
      draft,
      stop: () => {
        stopListening();
        if (this.changes.has(taskId)) return;
        draft.stopRenewing();
        this.followed.delete(taskId);
      },
    };
  }

  private watch(taskId: string): Followed {
    const draft: Followed = { revision: -1, text: "", hasAsked: false, stopRenewing() {} };
    this.followed.set(taskId, draft);
    const renew = () => {
      draft.stopRenewing = this.clock.setTimer(WATCH_RENEWAL_MS, renew);
      this.askForRest(taskId, draft);
    };
    renew();
    return draft;
  }

  private askForRest(taskId: string, draft: Followed): void {
    draft.hasAsked = true;
    this.bus.publish(WATCHING, { taskId, revision: draft.revision, offset: draft.text.length });
  }

  private receive({ taskId, revision, offset, text }: Place & Draft): void {
    const draft = this.followed.get(taskId);
    if (!draft || revision < draft.revision) return;
    if (revision > draft.revision) Object.assign(draft, { revision, text: "", hasAsked: false });
    if (offset <= draft.text.length) {
      draft.text += text.slice(draft.text.length - offset);
      draft.hasAsked = false;
      this.changes.emit(taskId);
    } else if (!draft.hasAsked) this.askForRest(taskId, draft);
  }
}
