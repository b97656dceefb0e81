import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { type Chat, conversationDigests } from "../../domain/completions/chat.ts";
import type { Actor } from "../../domain/core/actor.ts";
import type { JsonObject } from "../../domain/core/json.ts";
import { replyKey } from "../../domain/gateway/matching.ts";
import { nameFor, type Owner } from "../../domain/log/owner.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { derivedTaskId } from "../agent/starter.ts";
import { upTo } from "../core/cache-size.ts";
import type { Subject } from "../log/keyring.ts";
import type { Conversation } from "./conversations.ts";
import { prepareConversation } from "./conversations.ts";
import type { Attempt, RecordedRequest, RequestLogDeps, Sent } from "./request-log.ts";
import { RequestLog } from "./request-log.ts";

/** A request and its reply, by their revisions. */
export interface Exchange {
  digest: string;
  task: string;
  request: number;
  reply: number;
  /** Whether its task has no later one. */
  isLast?: boolean;
}

/** The exchanges that have these digests: in the order of the digests, then the last of a task first, then the newest. */
export type ExchangesBy = (digests: string[]) => Promise<Exchange[]>;

export type RunDeps = RequestLogDeps & { exchangesBy: ExchangesBy };

export interface RunName {
  actor: Actor;
  agent: string;
  run: string | null;
  subject: Subject | null;
  /** Whose key makes the digests: the subject, or else the tenant or the deployment. */
  keyOwner: Owner;
}

/** A caller may add replies from elsewhere, so a request is matched by any of this many of its last replies. */
const REPLIES_TRIED = 20;

/** The latest exchanges of this process, which spare most requests the wait for a read model. */
const newRecent = () => new LRUCache<string, Exchange>(upTo(10_000));
/** The requests that have got no reply in this process, by their conversations. */
const newUnanswered = () => new LRUCache<string, Sent>({ ...upTo(10_000), ttl: 3_600_000 });

/** One request of a caller. It finds the task that the request belongs to. */
export class ObservedRequest {
  /** The request after redaction. */
  readonly conversation: Conversation;
  private sent: Sent | undefined;

  constructor(
    private readonly deps: RunDeps,
    private readonly name: RunName,
    given: Chat,
  ) {
    this.conversation = prepareConversation(deps.log, this.keyed(""), given);
  }

  async record(attempt: Attempt): Promise<RecordedRequest> {
    const into = new RequestLog(this.deps, this.name.actor, this.conversation, attempt);
    const unanswered = this.deps.log.shared.cache(newUnanswered);
    const earlier = this.sent ?? unanswered.get(this.ownDigest);
    unanswered.delete(this.ownDigest);
    const recorded =
      (earlier && (await into.retry(earlier))) || (await this.continueRun(into)) || (await this.beginRun(into));
    this.sent = { task: recorded.task.id, request: recorded.revision };
    return recorded;
  }

  /** The digests by which a request that repeats this reply will be known: with all before it, and by itself. */
  digestsWith(reply: JsonObject, before = this.conversation.prefixes.at(-1)): string[] {
    const keys = [
      ...conversationDigests([reply], before),
      replyKey(this.conversation.chat.messages, reply, this.name.run !== null),
    ];
    return keys.flatMap((key) => (key ? this.keyed(key) : []));
  }

  /** Notes how the request has ended, for the caller's next. */
  remember(exchange: Exchange | undefined): void {
    const { shared } = this.deps.log;
    if (exchange) shared.cache(newRecent).set(exchange.digest, exchange);
    else shared.cache(newUnanswered).set(this.ownDigest, this.sent);
  }

  private get ownDigest(): string {
    return this.keyed(`request ${this.conversation.prefixes.at(-1)}`);
  }

  private keyed(text: string): string {
    const { keyOwner, actor, agent, run } = this.name;
    return nameFor(keyOwner, "exchange", actor.id, actor.onBehalfOf ?? null, agent, run, text);
  }

  /** A task that stands at this very reply comes first, so that runs which say the same things stay apart. */
  private async continueRun(into: RequestLog): Promise<RecordedRequest | undefined> {
    const { chat, prefixes } = this.conversation;
    const replies = chat.messages
      .flatMap(({ role }, index) => (role === "assistant" ? [index] : []))
      .slice(-REPLIES_TRIED);
    const last = replies.at(-1);
    if (last === undefined) return undefined;
    const own = this.deps.log.shared.cache(newRecent).get(this.keyed(prefixes[last] ?? ""));
    const joined = own && (await into.join(own.task, { ...own, index: last, isExact: true, mustBeLast: true }));
    if (joined) return joined;

    const places = new Map<string, { index: number; isExact: boolean }>();
    for (const index of replies.toReversed()) {
      const digests = this.digestsWith(chat.messages[index] ?? {}, prefixes[index - 1] ?? "");
      for (const [n, digest] of digests.entries())
        if (!places.has(digest)) places.set(digest, { index, isExact: n === 0 });
    }
    const joinFirst = async (exchanges: Exchange[], mustBeLast: boolean) => {
      for (const exchange of exchanges) {
        const place = places.get(exchange.digest);
        const recorded = place && (await into.join(exchange.task, { ...exchange, ...place, mustBeLast }));
        if (recorded) return recorded;
      }
      return undefined;
    };
    // While this looks, a run that says the same may take a task from the list, and leave its own in return.
    for (const tried = new Set<string>(); ; ) {
      const found = await this.deps.exchangesBy([...places.keys()]);
      const standing = found.filter(
        ({ digest, isLast, task }) => isLast && digest === found[0]?.digest && !tried.has(task),
      );
      if (standing.length === 0) return joinFirst(found, false);
      const taken = await joinFirst(standing, true);
      if (taken) return taken;
      for (const { task } of standing) tried.add(task);
    }
  }

  /** A named run is a series of tasks with derived ids, of which the first open one takes the request. */
  private async beginRun(into: RequestLog): Promise<RecordedRequest> {
    const { log, reader } = this.deps;
    const { actor, agent, run, subject } = this.name;
    for (let generation = 0; ; ) {
      const id =
        run === null
          ? randomUUID()
          : await derivedTaskId(log, subject, "run", actor.id, actor.onBehalfOf ?? null, agent, run, generation);
      if (run !== null && (await log.retirementOf(taskStream(id)))) {
        generation++;
        continue;
      }
      const exists = run !== null && (await reader.find(id, 0)) !== undefined;
      const recorded = exists ? await into.join(id) : await into.start(id, agent, subject?.ref ?? null);
      if (recorded) return recorded;
      if (exists) generation++;
    }
  }
}
