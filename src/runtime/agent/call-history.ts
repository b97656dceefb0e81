import { LRUCache } from "lru-cache";
import { sha256 } from "../../domain/core/digest.ts";
import { canonicalJson } from "../../domain/core/json.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { argumentsOf, argumentsRevision, rawArgumentsOf } from "../../domain/task/call-payloads.ts";
import { type Call, type CallSummary, evolveCalls } from "../../domain/task/calls.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import type { Domain } from "../../domain/task/feature.ts";
import { endsTask } from "../../domain/task/lifecycle.ts";
import { KeyedLock } from "../core/keyed-lock.ts";
import type { Log } from "../log/log.ts";

export interface PastCalls {
  /** Every call of the task, oldest first. */
  calls: Map<string, Call>;
  /** The ids of the task's parent, its children, and the task that it is a fork of. */
  relatives: Set<string>;
  stages: Set<string>;
  /** The revision at which an answer last failed verification. */
  rejectedAt: number;
}

interface Entry extends PastCalls {
  revision: number;
  recent: readonly Call[];
  /** A task that has ended makes no more calls but undos. */
  hasEnded: boolean;
  digests: Map<string, string[]>;
}

const CACHED_CALLS_MAX = 100_000;

const newEntries = () =>
  new LRUCache<string, Entry>({
    maxSize: CACHED_CALLS_MAX,
    sizeCalculation: ({ calls }) => Math.min(calls.size + 10, CACHED_CALLS_MAX / 2),
  });
const newLock = () => new KeyedLock();

/** Caches the calls that a task's state has forgotten. Each lookup reads only what is new in the stream. */
export class CallHistory {
  private readonly entries: LRUCache<string, Entry>;
  private readonly lock: KeyedLock;

  constructor(private readonly log: Log) {
    this.entries = log.shared.cache(newEntries);
    this.lock = log.shared.get(newLock);
  }

  /** With `skipIfOver`, the undos of a task that has ended may be missing. */
  of(taskId: string, { skipIfOver = false } = {}): Promise<PastCalls> {
    return this.lock.run(taskId, async () => {
      const entry = this.entries.get(taskId) ?? newEntry();
      if (entry.hasEnded && skipIfOver) return entry;
      for await (const page of this.log.pages(taskStream(taskId), entry.revision + 1))
        for (const stored of page) applyEvent(this.log.domain, entry, this.log.peekTaskEvent(stored));
      // The entry is copied, since the cache measures the size only of a value that is new to it.
      this.entries.set(taskId, { ...entry });
      return entry;
    });
  }

  /** The digests of a logged call's arguments, as written and as run. There are none once the arguments are erased. */
  async digestsOf(taskId: string, call: CallSummary): Promise<string[]> {
    const key = `${call.id}@${argumentsRevision(call)}`;
    const known = this.entries.get(taskId)?.digests;
    const held = known?.get(key);
    if (held) return held;
    const events = new Map<number, TaskEvent>();
    for (const revision of new Set([call.requestRevision, call.editRevision, argumentsRevision(call)])) {
      const stored = revision === null ? undefined : await this.log.ofTask(taskId, revision);
      if (stored) events.set(stored.revision, await this.log.openTaskEvent(stored));
    }
    const eventAt = (revision: number) => events.get(revision);
    const written = rawArgumentsOf({ ...call, editRevision: null }, eventAt);
    const digests = digestsOf([written, rawArgumentsOf(call, eventAt), argumentsOf(call, eventAt)]);
    known?.set(key, digests);
    return digests;
  }
}

export function digestsOf(forms: unknown[]): string[] {
  return [...new Set(forms.flatMap((form) => (form === undefined ? [] : [sha256(canonicalJson(form))])))];
}

function newEntry(): Entry {
  return {
    calls: new Map(),
    relatives: new Set(),
    stages: new Set(),
    rejectedAt: -1,
    revision: -1,
    recent: [],
    hasEnded: false,
    digests: new Map(),
  };
}

function applyEvent({ features }: Domain, entry: Entry, event: TaskEvent): void {
  const calls = evolveCalls(entry.recent, event);
  if (calls !== entry.recent) for (const call of calls) entry.calls.set(call.id, call);
  [entry.recent, entry.revision] = [calls, event.revision];
  for (const relative of features.flatMap((feature) => feature.relativeIn?.(event) ?? []))
    entry.relatives.add(relative);
  if (event.type === "TaskForked") entry.relatives.add(event.data.parent);

  if (event.type === "StageStarted") entry.stages.add(event.data.stage);
  if (event.type === "VerificationFailed") entry.rejectedAt = event.revision;
  if (endsTask(event)) entry.hasEnded = true;
}
