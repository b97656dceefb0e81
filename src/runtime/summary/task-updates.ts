import { ownerRefOf } from "../../domain/log/owner.ts";
import { tenantOf } from "../../domain/log/tenant.ts";
import { matches, summarize, type TaskCriteria, type TaskSummary } from "../../domain/summary/task-summary.ts";
import { kindOf } from "../../domain/task/fork.ts";
import { statusOf, waitingFor } from "../../domain/task/status.ts";
import type { Task } from "../../domain/task/task.ts";
import { waitsFor } from "../../domain/task/waits.ts";
import type { Logger } from "../core/logger.ts";
import { tenantOfEvent } from "../log/codec.ts";
import type { Position, StoredEvent } from "../log/event-store.ts";
import { type Batch, FanOut, type Subscriber } from "../log/fan-out.ts";
import type { Feed } from "../log/feed.ts";
import { FollowedSubject, nameTopic } from "../log/followed-subject.ts";
import type { Log } from "../log/log.ts";
import { covers } from "../log/scope.ts";
import { ChangeFolder } from "../task/changes.ts";
import type { TaskRepository } from "../task/repository.ts";

const CACHED_TASKS = { shared: 20_000, own: 1000 };
const UPDATES_KEPT = 1000;

/** A task as the last of its events in a batch left it. */
interface Update {
  task: Task;
  position: Position;
  topics: string[];
  /** Made when the first subscriber needs it. */
  summary?: TaskSummary;
}

interface Updates extends Batch {
  updates: Update[];
}

type WholeFeed = Pick<Feed, "followAll">;

/** The process's one fold of all tasks for subscribers. `tasks` holds every scope. */
export function taskFanOut(tasks: TaskRepository, feed: WholeFeed, logger: Logger): FanOut<Updates> {
  const read = (after: Position, signal: AbortSignal) => readUpdates(tasks, feed, CACHED_TASKS.shared, after, signal);
  const source = { head: () => tasks.log.head(), read, itemsKept: UPDATES_KEPT };
  return tasks.log.shared.cache(() => new FanOut(source, logger));
}

/** Follows the tasks of one scope. */
export class TaskUpdates {
  constructor(
    private readonly tasks: TaskRepository,
    private readonly feed: WholeFeed,
    private readonly fanOut: FanOut<Updates>,
  ) {}

  get subscribers(): number {
    return this.fanOut.subscribers;
  }

  /**
   * Each matching task whenever it changes after that position. Events that arrive together give one update. The subject
   * is given by its name, since it may have no reference yet.
   */
  async *follow(
    { subject: name, ...criteria }: Omit<TaskCriteria, "subjectRef"> & { subject?: string | undefined },
    after: Position,
    signal: AbortSignal,
  ): AsyncGenerator<TaskSummary> {
    const { tasks, feed } = this;
    const { log } = tasks;
    const { scope } = log;
    const named = name === undefined ? undefined : new FollowedSubject(log, name);
    const subject = scope?.user ? new FollowedSubject(log, scope.user.name, scope.user.ref) : named;
    const topicsNow = async () => {
      await subject?.lookUp();
      if (named !== subject) await named?.lookUp();
      if (subject) return [subject.ref ?? subject.topic];
      return [...new Set(narrowestTopics(criteria))].map((topic) => (scope ? `${scope.tenantRef} ${topic}` : topic));
    };
    let topics = await topicsNow();
    const isCandidate = (update: Update) => topics.some((topic) => update.topics.includes(topic));
    const isMatch = (update: Update) => tasks.shows(update.task) && matches(summaryOf(update), criteria);
    const isUnknown = () => subject !== undefined && subject.ref === undefined;
    const subscriber: Subscriber<Updates> = {
      topics: () => topics,
      // A subject's first task is wanted even if it does not match, so that the reference is learnt before any erasure.
      wants: ({ updates }) => updates.some((update) => isCandidate(update) && (isUnknown() || isMatch(update))),
      read: (position, leaving) => readUpdates(tasks, feed, CACHED_TASKS.own, position, leaving),
    };
    for await (const [{ updates }, position] of this.fanOut.follow(after, subscriber, signal)) {
      if (isUnknown() && updates.some(isCandidate)) topics = await topicsNow();
      for (const update of updates) {
        if (update.position <= position || !isCandidate(update)) continue;
        // Topics only save work. What keeps scopes apart is the check that every load of a task makes.
        if (!(await covers(scope, ownerRefOf(update.task)))) continue;
        if ((!named || named.ref === update.task.subjectRef) && isMatch(update)) yield summaryOf(update);
      }
    }
  }
}

function summaryOf(update: Update): TaskSummary {
  update.summary ??= summarize(update.task);
  return update.summary;
}

async function* readUpdates(
  tasks: TaskRepository,
  feed: WholeFeed,
  cachedTasks: number,
  from: Position,
  signal: AbortSignal,
): AsyncGenerator<Updates> {
  const { log } = tasks;
  const folder = new ChangeFolder(log, tasks, cachedTasks);
  let after = from;
  for await (const events of feed.followAll(from, signal)) {
    const latest = new Map<string, Update>();
    for (const stored of events) {
      if (log.scope && !(await isInScope(log, stored))) continue;
      const task = (await log.unlessDamaged(async () => folder.fold(stored)))?.task;
      if (task) latest.set(task.id, { task, position: stored.position, topics: [] });
    }
    const updates = [...latest.values()];
    const names = await Promise.all(updates.map(({ task }) => task.subjectRef && nameTopic(log, task.subjectRef)));
    for (const [index, update] of updates.entries()) update.topics = topicsOf(update.task, names[index]);
    const upTo = events.at(-1)?.position ?? after;
    yield { after, upTo, updates, size: updates.length, topics: new Set(updates.flatMap(({ topics }) => topics)) };
    after = upTo;
  }
}

async function isInScope(log: Log, stored: StoredEvent): Promise<boolean> {
  return tenantOfEvent(stored) === log.tenantRef && (!log.scope?.user || log.covers(stored.stream));
}

/** Every topic under which a subscriber may wait for this task. */
function topicsOf(task: Task, name: string | null | undefined): string[] {
  const topics = ["any", `agent ${task.agent}`, `status ${statusOf(task)}`, `kind ${kindOf(task)}`];
  if (task.fork?.parent) topics.push(`fork ${task.fork.parent.id}`);
  if (task.origin?.trigger) topics.push(`trigger ${task.origin.trigger}`);
  if (waitsFor(task, "INPUT").length > 0) topics.push("asking");
  if (task.failedCalls.count > 0) topics.push("failed");
  for (const tool of task.failedCalls.tools) topics.push(`failed ${tool}`);
  for (const reason of waitingFor(task)) topics.push(`waits ${reason}`);
  const tenantRef = tenantOf(task);
  topics.push(...topics.map((topic) => `${tenantRef} ${topic}`));
  if (task.subjectRef) topics.push(task.subjectRef);
  if (name) topics.push(name);
  return topics;
}

/** The topics of the condition that is likely to be met least often. Most updates are of real tasks that are running. */
function narrowestTopics(criteria: TaskCriteria): string[] {
  const { forkOf, trigger, failedTool, waitingFor, statuses, agents, kinds } = criteria;
  if (forkOf !== undefined) return [`fork ${forkOf}`];
  if (trigger !== undefined) return [`trigger ${trigger}`];
  if (failedTool !== undefined) return [`failed ${failedTool}`];
  if (waitingFor !== undefined) return [`waits ${waitingFor}`];
  if (criteria.asking) return ["asking"];
  if (criteria.pausedItself) return ["status PAUSED"];
  if (criteria.hasFailedCalls) return ["failed"];
  if (statuses && !statuses.includes("RUNNING")) return statuses.map((status) => `status ${status}`);
  if (kinds && !kinds.includes("REAL")) return kinds.map((kind) => `kind ${kind}`);
  return agents?.map((agent) => `agent ${agent}`) ?? ["any"];
}
