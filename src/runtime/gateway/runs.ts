import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { chatTools } from "../../domain/agent/request/from-chat.ts";
import type { RelayedEntry, RelayedPrompt } from "../../domain/agent/request/relayed.ts";
import { startAgentTask } from "../../domain/agent/start.ts";
import { type Chat, conversationDigests, turnDigest } from "../../domain/completions/chat.ts";
import { requestRelay } from "../../domain/completions/commands.ts";
import { replyMessage } from "../../domain/completions/reply.ts";
import type { LoggedRequest } from "../../domain/completions/splice.ts";
import type { Actor } from "../../domain/core/actor.ts";
import { PerdureError } from "../../domain/core/errors.ts";
import type { JsonObject } from "../../domain/core/json.ts";
import { chunksOf } from "../../domain/core/lists.ts";
import { NO_GOAL } from "../../domain/forks/import.ts";
import { openingOf, Recorder, toolNamesIn } from "../../domain/gateway/recorder.ts";
import type { StreamHead } from "../../domain/log/envelope.ts";
import { nameFor, type Owner } from "../../domain/log/owner.ts";
import { spentMeasures } from "../../domain/task/budget.ts";
import { isOpen } from "../../domain/task/calls.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import { fold, initialState, type Task } from "../../domain/task/task.ts";
import { RelayedRequests } from "../agent/relayed-requests.ts";
import { derivedTaskId, type StarterDeps, withOwner } from "../agent/starter.ts";
import type { Upstream } from "../completions/relay.ts";
import { COMMAND_DEADLINE_MS } from "../core/retry.ts";
import { EVENTS_FOR_AN_APPEND } from "../forks/importer.ts";
import { decideAndAppend } from "../log/conflicts.ts";
import { WrongRevisionError } from "../log/event-store.ts";
import type { Subject } from "../log/keyring.ts";
import type { TaskRepository } from "../task/repository.ts";
import { observedAgent } from "./agents.ts";
import { prepareConversation } from "./conversations.ts";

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

export type RunDeps = StarterDeps & { tasks: TaskRepository; exchangesBy: ExchangesBy };

export interface RunName {
  actor: Actor;
  agent: string;
  run: string | null;
  subject: Subject | null;
  /** Whose key makes the digests: the subject, or else the tenant or the deployment. */
  keyOwner: Owner;
}

export interface Attempt {
  head: RelayedPrompt["head"];
  upstream: Upstream;
  number: number;
}

export interface RecordedRequest extends LoggedRequest {
  task: Task;
}

/** A caller may add replies from elsewhere, so a request is matched by any of this many of its last replies. */
const REPLIES_TRIED = 20;
/** How long after a model's timeout its request counts as lost with the process that sent it. */
const LOST_AFTER_MS = 60_000;

const newRecent = () => new LRUCache<string, Exchange>({ max: 10_000 });

/** One request of a caller. It finds the task that the request belongs to, or starts one, and logs the request there. */
export class ObservedRequest {
  /** The request after redaction. */
  readonly chat: Chat;
  private readonly prefixes: string[];
  private readonly entries: RelayedEntry[];
  /** The latest exchanges of this process, which spare most requests the wait for a read model. */
  private readonly recent: ReturnType<typeof newRecent>;
  private taskId: string | undefined;

  constructor(
    private readonly deps: RunDeps,
    private readonly name: RunName,
    given: Chat,
  ) {
    ({
      chat: this.chat,
      prefixes: this.prefixes,
      entries: this.entries,
    } = prepareConversation(deps.log, this.keyed(""), given));
    this.recent = deps.log.shared.cache(newRecent);
  }

  /** The digest by which a request that repeats this reply will be known. */
  digestWith(reply: JsonObject): string {
    return this.keyed(conversationDigests([reply], this.prefixes.at(-1))[0] ?? "");
  }

  remember(exchange: Exchange): void {
    this.recent.set(exchange.digest, exchange);
  }

  async record(attempt: Attempt): Promise<RecordedRequest> {
    const recorded =
      (this.taskId && (await this.join(this.taskId, attempt))) ||
      (await this.continueRun(attempt)) ||
      (await this.beginRun(attempt));
    this.taskId = recorded.task.id;
    return recorded;
  }

  private keyed(conversation: string): string {
    const { keyOwner, actor, agent, run } = this.name;
    return nameFor(keyOwner, "exchange", actor.id, actor.onBehalfOf ?? null, agent, run, conversation);
  }

  /** A task that stands at this very reply comes first, so that runs which say the same things stay apart. */
  private async continueRun(attempt: Attempt): Promise<RecordedRequest | undefined> {
    const replies = this.chat.messages.flatMap(({ role }, index) => (role === "assistant" ? [index] : []));
    const known = new Map(
      replies
        .slice(-REPLIES_TRIED)
        .reverse()
        .map((index) => [this.keyed(this.prefixes[index] ?? ""), index + 1]),
    );
    const [latest] = known.keys();
    if (latest === undefined) return undefined;
    const joinFirst = async (exchanges: Exchange[], onlyIfLast: boolean) => {
      for (const exchange of exchanges) {
        const joined = await this.join(exchange.task, attempt, {
          exchange,
          known: known.get(exchange.digest) ?? 0,
          onlyIfLast,
        });
        if (joined) return joined;
      }
      return undefined;
    };
    const own = this.recent.get(latest);
    const joined = own && (await joinFirst([own], true));
    if (joined) return joined;
    // While this looks, a run that says the same may take a task from the list, and leave its own in return.
    for (const tried = new Set<string>(); ; ) {
      const found = await this.deps.exchangesBy([...known.keys()]);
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
  private async beginRun(attempt: Attempt): Promise<RecordedRequest> {
    const { log, reader } = this.deps;
    const { actor, agent, run, subject } = this.name;
    for (let generation = 0; ; ) {
      const id =
        run === null
          ? randomUUID()
          : await derivedTaskId(log, subject, "run", actor.id, actor.onBehalfOf ?? null, agent, run, generation);
      const exists = run !== null && (await reader.find(id, 0)) !== undefined;
      const recorded = exists ? await this.join(id, attempt) : await this.start(id, attempt);
      if (recorded) return recorded;
      if (exists) generation++;
    }
  }

  /** Undefined if another request has started that task first. */
  private async start(id: string, attempt: Attempt): Promise<RecordedRequest | undefined> {
    const { log, keyring, clock, tasks } = this.deps;
    const { features } = log.domain;
    const { instructions, goal = NO_GOAL, known } = openingOf(this.chat);
    const [{ definition, agentVersion }, owned] = await Promise.all([
      observedAgent(this.deps, this.name.agent, attempt.upstream, toolNamesIn(this.chat)),
      withOwner(keyring, { subjectRef: this.name.subject?.ref ?? null }),
    ]);
    const start = {
      ...({ context: null, conversation: true, priority: "NORMAL", idempotencyKey: null, mode: "observed" } as const),
      ...{ id, agentVersion, goal, ...owned },
      variation: { instructions, toolTexts: chatTools(this.chat.fields) },
    };
    const moment = { now: clock.now(), actor: this.name.actor };
    const started = log.redacted(startAgentTask(features, definition, start, moment));
    const recorder = new Recorder(initialState(features, started), undefined, [started], moment, log.redacted);
    recorder.events.push(started);
    return tasks
      .exclusively(id, () => this.save(recorder, undefined, known, attempt))
      .catch((error) => (error instanceof WrongRevisionError ? undefined : Promise.reject(error)));
  }

  /** Undefined if the task is over, or has gone on from a reply at which it must stand. */
  private join(id: string, attempt: Attempt, match?: { exchange: Exchange; known: number; onlyIfLast: boolean }) {
    const { log, tasks, reader, clock } = this.deps;
    const requestAt = async (revision: number | null | undefined): Promise<LoggedRequest | undefined> => {
      const prompt = typeof revision === "number" && (await new RelayedRequests(log, id).at(revision));
      return prompt ? { revision, prompt } : undefined;
    };
    const append = async () => {
      const [folded, answered, reply] = await Promise.all([
        tasks.load(id),
        requestAt(match?.exchange.request),
        match && reader.eventAt(id, match.exchange.reply),
      ]);
      const { task } = folded ?? {};
      if (!task?.observation || task.lifecycle.ending || !task.conversation.open || (await log.isErased(task)))
        return undefined;
      const { request: last, reply: lastReply } = task.observation;
      const isLast = lastReply === match?.exchange.reply;
      if (match?.onlyIfLast && !isLast) return undefined;
      requireAllowed(task);

      const revisions = [
        ...task.calls.filter(isOpen).map(({ requestRevision }) => requestRevision),
        match?.exchange.reply ?? lastReply ?? [],
      ];
      const replies = (
        await Promise.all(
          [...new Set(revisions.flat())].map((each) => (each === reply?.revision ? reply : reader.eventAt(id, each))),
        )
      ).flatMap((each) => each ?? []);
      const latest = isLast ? undefined : await requestAt(last);
      const repeated = latest
        ? this.alreadyIn(
            latest.prompt,
            replies.find(({ revision }) => revision === lastReply),
          )
        : 0;
      const base = match && match.known >= repeated ? answered : latest;
      const recorder = new Recorder(task, base, replies, { now: clock.now(), actor: this.name.actor }, log.redacted);
      return this.save(recorder, folded, Math.max(match?.known ?? 0, repeated), attempt);
    };
    return tasks.exclusively(id, () => log.unlessDamaged(() => decideAndAppend(append)));
  }

  /** How many messages the task has from its last exchange: those of a retry, or those up to the reply in a trimmed history. */
  private alreadyIn({ entries }: RelayedPrompt, reply: TaskEvent | undefined): number {
    const earlier = new Set(conversationDigests(entries.map(({ message }) => message)));
    const said = reply?.type === "ModelReplied" && reply.content && turnDigest(replyMessage(reply.content));
    const isReply = (message: JsonObject) => message.role === "assistant" && turnDigest(message) === said;
    return (
      1 +
      Math.max(
        this.prefixes.findLastIndex((prefix) => earlier.has(prefix)),
        said ? this.chat.messages.findLastIndex(isReply) : -1,
      )
    );
  }

  private async save(
    recorder: Recorder,
    from: { task: Task; head: StreamHead } | undefined,
    known: number,
    attempt: Attempt,
  ) {
    const { log, tasks, clock } = this.deps;
    const { settings, deployed } = attempt.upstream;
    const planned = recorder.record(attempt.head, this.entries, known);
    const abandonAt = clock.now() + deployed.timeoutMs + LOST_AFTER_MS;
    recorder.apply(requestRelay(planned, settings, { attempt: attempt.number, abandonAt }));
    let { task, head = null } = from ?? {};
    for (const events of chunksOf(recorder.events, EVENTS_FOR_AN_APPEND)) {
      task = events.reduce<Task | undefined>((each, event) => fold(log.domain.features, each, event), task);
      if (task) head = (await tasks.save(head, { task, events }, COMMAND_DEADLINE_MS)).at(-1) ?? null;
    }
    new RelayedRequests(log, recorder.task.id).remember(planned.prompt);
    return { task: recorder.task, revision: recorder.task.revision, prompt: planned.prompt };
  }
}

function requireAllowed({ id, lifecycle, budget }: Task): void {
  if (lifecycle.paused) throw new PerdureError("CONFLICT", `Task ${id} is paused. Resume it to let its agent go on.`);
  const spent = spentMeasures(budget);
  if (spent.length > 0)
    throw new PerdureError("LIMIT_EXCEEDED", `Task ${id} has spent its budget: ${spent.join(", ")}.`);
}
