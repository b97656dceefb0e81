import { chatTools } from "../../domain/agent/request/from-chat.ts";
import type { RelayedPrompt } from "../../domain/agent/request/relayed.ts";
import { startAgentTask } from "../../domain/agent/start.ts";
import { requestRelay } from "../../domain/completions/commands.ts";
import type { LoggedRequest } from "../../domain/completions/splice.ts";
import type { Actor } from "../../domain/core/actor.ts";
import { PerdureError } from "../../domain/core/errors.ts";
import { NO_GOAL } from "../../domain/forks/import.ts";
import { newMessages } from "../../domain/gateway/matching.ts";
import { openingOf, Recorder, toolNamesIn } from "../../domain/gateway/recorder.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { spentMeasures } from "../../domain/task/budget.ts";
import { isOpen } from "../../domain/task/calls.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import { initialState, type Task } from "../../domain/task/task.ts";
import { RelayedRequests } from "../agent/relayed-requests.ts";
import { type StarterDeps, withOwner } from "../agent/starter.ts";
import type { Upstream } from "../completions/relay.ts";
import { decideAndAppend } from "../log/conflicts.ts";
import { WrongRevisionError } from "../log/event-store.ts";
import { saveInBatches } from "../task/batches.ts";
import type { Folded } from "../task/folding.ts";
import type { TaskRepository } from "../task/repository.ts";
import { observedAgent } from "./agents.ts";
import type { Conversation } from "./conversations.ts";

export type RequestLogDeps = StarterDeps & { tasks: TaskRepository };

export interface Attempt {
  head: RelayedPrompt["head"];
  upstream: Upstream;
  number: number;
}

export interface RecordedRequest extends LoggedRequest {
  task: Task;
}

/** A logged request, by its task and its revision. */
export interface Sent {
  task: string;
  request: number;
}

/** An exchange, by its revisions, whose reply is the request's message at `index`. */
export interface Match {
  request: number;
  reply: number;
  index: number;
  isExact: boolean;
  /** Whether the task must not have gone on from there. */
  mustBeLast: boolean;
}

/** How long after a model's timeout its request counts as lost with the process that sent it. */
const LOST_AFTER_MS = 60_000;

/** Logs one attempt at a caller's request, with all that is new in it, in a new task or in an open one. */
export class RequestLog {
  constructor(
    private readonly deps: RequestLogDeps,
    private readonly actor: Actor,
    private readonly conversation: Conversation,
    private readonly attempt: Attempt,
  ) {}

  /** Undefined if another request has started that task first. */
  async start(id: string, agent: string, subjectRef: string | null): Promise<RecordedRequest | undefined> {
    const { log, keyring, clock, tasks } = this.deps;
    const { features } = log.domain;
    const { chat, prefixes } = this.conversation;
    const { instructions, goal = NO_GOAL, known } = openingOf(chat);
    const [{ definition, agentVersion }, owned] = await Promise.all([
      observedAgent(this.deps, agent, this.attempt.upstream, toolNamesIn(chat)),
      withOwner(keyring, { subjectRef }),
    ]);
    const start = {
      ...({ context: null, conversation: true, priority: "NORMAL", idempotencyKey: null, mode: "observed" } as const),
      ...{ id, agentVersion, goal, ...owned },
      variation: { instructions, toolTexts: chatTools(chat.fields) },
    };
    const moment = { now: clock.now(), actor: this.actor };
    const started = log.redacted(startAgentTask(features, definition, start, moment));
    const recorder = new Recorder(initialState(features, started), undefined, [started], moment, log.redacted);
    recorder.events.push(started);
    const added = newMessages(chat.messages, prefixes, {}).filter((index) => index >= known);
    return tasks
      .exclusively(id, () => this.save(recorder, undefined, added))
      .catch((error) => (error instanceof WrongRevisionError ? undefined : Promise.reject(error)));
  }

  /** Undefined if the task is over, or has gone on from a reply at which it must stand. */
  join(id: string, match?: Match): Promise<RecordedRequest | undefined> {
    return this.onTask(id, () => this.append(id, match));
  }

  /** Logs another attempt at a request that has got no reply. Undefined if its task is over. */
  retry({ task: id, request }: Sent): Promise<RecordedRequest | undefined> {
    return this.onTask(id, async () => {
      const [folded, base] = await Promise.all([this.openTask(id), this.requestAt(id, request)]);
      return folded && this.save(this.recorderFor(folded.task, base, []), folded, []);
    });
  }

  private async onTask(id: string, append: () => Promise<RecordedRequest | undefined>) {
    const { log, tasks } = this.deps;
    // An archived task is over, and the request must not wait for the archive to learn that.
    if (await log.retirementOf(taskStream(id))) return undefined;
    return tasks.exclusively(id, () => log.unlessDamaged(() => decideAndAppend(append)));
  }

  private async openTask(id: string): Promise<Folded | undefined> {
    const folded = await this.deps.tasks.load(id);
    const takesMore = folded?.task.conversation.open && !folded.task.lifecycle.ending;
    return takesMore && !(await this.deps.log.isErased(folded.task)) ? folded : undefined;
  }

  private recorderFor(task: Task, base: LoggedRequest | undefined, earlier: TaskEvent[]): Recorder {
    const { log, clock } = this.deps;
    requireAllowed(task);
    return new Recorder(task, base, earlier, { now: clock.now(), actor: this.actor }, log.redacted);
  }

  private async append(id: string, match: Match | undefined): Promise<RecordedRequest | undefined> {
    const { reader } = this.deps;
    const [folded, answered, reply] = await Promise.all([
      this.openTask(id),
      this.requestAt(id, match?.request),
      match && reader.eventAt(id, match.reply),
    ]);
    const { task } = folded ?? {};
    if (!task?.observation) return undefined;
    const isLast = task.observation.reply === match?.reply;
    if (match?.mustBeLast && !isLast) return undefined;

    const awaited = new Set(task.calls.filter(isOpen).map(({ requestRevision }) => requestRevision));
    const others = [...awaited].filter((revision) => revision !== reply?.revision);
    const replies = [reply, ...(await Promise.all(others.map((revision) => reader.eventAt(id, revision))))];
    const latest = isLast ? undefined : await this.requestAt(id, task.observation.request);
    const { chat, prefixes } = this.conversation;
    const added = newMessages(chat.messages, prefixes, {
      answered: match && answered && { ...match, prompt: answered.prompt },
      latest: latest && { prompt: latest.prompt, hasReply: task.observation.reply !== null },
    });
    const base = added.length === 0 ? (latest ?? answered) : (answered ?? latest);
    return this.save(
      this.recorderFor(
        task,
        base,
        replies.flatMap((each) => each ?? []),
      ),
      folded,
      added,
    );
  }

  private async requestAt(id: string, revision: number | null | undefined): Promise<LoggedRequest | undefined> {
    const prompt = typeof revision === "number" && (await new RelayedRequests(this.deps.log, id).at(revision));
    return prompt ? { revision, prompt } : undefined;
  }

  private async save(recorder: Recorder, from: Folded | undefined, added: number[]): Promise<RecordedRequest> {
    const { log, tasks, clock } = this.deps;
    const { head: asked, upstream, number } = this.attempt;
    const planned = recorder.record(asked, this.conversation.entries, added);
    const abandonAt = clock.now() + upstream.deployed.timeoutMs + LOST_AFTER_MS;
    recorder.apply(requestRelay(planned, upstream.settings, { attempt: number, abandonAt }));
    await saveInBatches(tasks, from, recorder.events);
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
