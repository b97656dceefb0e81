import type { Json } from "../../domain/core/json.ts";
import { isForkStream, taskStream } from "../../domain/log/streams.ts";
import { findCall, noSuchCall, splitCallId } from "../../domain/task/call-ids.ts";
import {
  argumentsOf,
  argumentsRevision,
  type CallEnding,
  type Edit,
  editIn,
  endingOf,
  parseArguments,
  rawArgumentsOf,
  writtenCall,
} from "../../domain/task/call-payloads.ts";
import { type CallSummary, isCallEvent, requestsCalls } from "../../domain/task/calls.ts";
import { type EventOf, ofType, type TaskEvent } from "../../domain/task/events.ts";
import { kindOf } from "../../domain/task/fork.ts";
import { rootOf, type Task } from "../../domain/task/task.ts";
import type { ToolSpec } from "../../domain/task/tool-rules.ts";
import { orderOf, type SideEffect, sideEffectsAmong, undosAmong } from "../../domain/task/undo.ts";
import { firstOf, kept } from "../core/iterables.ts";
import type { Log } from "../log/log.ts";
import { callCourses } from "./call-courses.ts";
import { type LoggedTaskEvent, noSuchTask } from "./folding.ts";
import type { TaskRepository } from "./repository.ts";
import { type TaskCall, Timeline } from "./timeline.ts";

const BEFORE_ALL_CALLS = { requestRevision: 0, index: -1 };

const opensCalls = (event: TaskEvent): event is TaskEvent =>
  event.type === "UndoRequested" || (requestsCalls(event) && event.data.tools.length > 0);

/** Answers about one task, straight from its stream, so they never lag. */
export class TaskReader {
  readonly timeline: Timeline;
  private readonly undos = new WeakMap<Task, Map<string, string>>();

  constructor(
    protected readonly log: Log,
    private readonly tasks: TaskRepository,
  ) {
    this.timeline = new Timeline(log);
  }

  async find(id: string, upTo?: number): Promise<Task | undefined> {
    return (await this.tasks.load(id, upTo))?.task;
  }

  async require(id: string): Promise<Task> {
    const task = await this.find(id);
    if (!task) throw noSuchTask(id);
    return task;
  }

  /** An end user gets only a call that is theirs to confirm. */
  async call(publicId: string): Promise<TaskCall> {
    const { taskId, call: id } = splitCallId(publicId);
    const task = await this.taskOfCall({ taskId });
    const call = task && (findCall(task, id) ?? (await this.timeline.call(task, id)));
    if (!call || !this.shows(task, call)) throw noSuchCall(publicId);
    return { ...call, taskId, kind: kindOf(task), undoneBy: (await this.undosOf(task)).get(id) };
  }

  /** For deciding on a call. An end user need not be shown the task itself, if they are shown the root of its family. */
  async taskOfCall({ taskId }: Pick<TaskCall, "taskId">): Promise<Task | undefined> {
    const task = (await this.tasks.loadOfAnyAgent(taskId))?.task;
    return task && (this.tasks.shows(task) || (await this.find(rootOf(task)))) ? task : undefined;
  }

  /** Up to `limit` of a task's calls, after the one named. */
  async calls(task: Task, after = BEFORE_ALL_CALLS, limit = Infinity): Promise<TaskCall[]> {
    const isAfter = (call: TaskCall) => call.requestRevision > after.requestRevision || call.index > after.index;
    const found: TaskCall[] = [];
    // An end user is shown only some calls, so one round may not fill the page.
    for (let beyond = after.requestRevision - 1, more = true; more && found.length < limit; ) {
      const range = { beyond, limit: limit + 1, backward: false };
      const requests = (await this.timeline.select(task, range, "calls", opensCalls)).map(({ revision }) => revision);
      for (const courses of (await callCourses(this, task, requests)).values())
        for (const { spans, revisions, ...call } of courses)
          if (isAfter(call) && this.shows(task, call)) found.push(call);
      [beyond, more] = [requests.at(-1) ?? beyond, requests.length === range.limit];
    }
    return found.slice(0, limit);
  }

  /** An end user is shown only the calls that are theirs to confirm. */
  shows(task: Task, { rule }: CallSummary): boolean {
    return !this.log.scope?.user || (rule?.bySubject === true && kindOf(task) === "REAL");
  }

  /** Oldest first. `before` and `after` are the arguments as the tool would have got them. */
  async editsOf(call: TaskCall): Promise<(Edit & Record<"before" | "after", Json | undefined>)[]> {
    const { taskId, id, undoes, requestRevision, editRevision } = call;
    if (editRevision === null || editRevision === requestRevision) return [];
    const shownAt = (revisions: Partial<CallSummary>) =>
      this.argumentsOf(taskId, { ...call, inputRevision: undefined, ...revisions });
    let before = await shownAt({ editRevision: undoes === null ? null : requestRevision });
    const edits = [];
    const types = ["ToolCallAssessed", "ToolCallEdited", "ToolCallReplayed"] as const;
    for await (const event of this.timeline.ofTypes({ id: taskId, revision: editRevision }, types, requestRevision)) {
      if (!isCallEvent(event) || event.data.call !== id) continue;
      const { revision } = event;
      if (event.type === "ToolCallAssessed") {
        if (event.data.parsed) before = await shownAt({ inputRevision: revision });
        continue;
      }
      const edit = editIn(await this.eventAt(taskId, revision));
      if (!edit) continue;
      const after = await shownAt({ editRevision: revision });
      edits.push({ ...edit, before, after });
      before = after;
    }
    return edits;
  }

  /** The arguments as the model wrote them: text, if they are not JSON. An undo has none. */
  async requestedArgumentsOf(call: TaskCall): Promise<Json | undefined> {
    const reply = await this.eventAt(call.taskId, call.requestRevision);
    const written = writtenCall(call, () => reply)?.arguments;
    return written === undefined ? undefined : (parseArguments(written) ?? written);
  }

  async eventAt(taskId: string, revision: number): Promise<LoggedTaskEvent | undefined> {
    const stored = await this.log.ofTask(taskId, revision);
    return stored && this.log.openTaskEvent(stored);
  }

  async argumentsOf(taskId: string, call: CallSummary): Promise<Json | undefined> {
    const source = await this.eventAt(taskId, argumentsRevision(call));
    return argumentsOf(call, () => source);
  }

  async rawArgumentsOf(taskId: string, call: CallSummary): Promise<Json | undefined> {
    const source = await this.eventAt(taskId, call.editRevision ?? call.requestRevision);
    return rawArgumentsOf(call, () => source);
  }

  async endingOf(taskId: string, call: CallSummary): Promise<CallEnding | undefined> {
    const source = call.outcomeRevision === null ? undefined : await this.eventAt(taskId, call.outcomeRevision);
    return endingOf(call, () => source);
  }

  /** What the task has done to the world, newest first. `task` may be ahead of the log. */
  async sideEffects(task: Task): Promise<SideEffect<TaskCall>[]> {
    const logged = await this.timeline.calls(task, 0);
    const all = [...logged, ...task.calls];
    const undos = undosAmong(all);
    const calls = new Map(all.map((call) => [call.id, { ...call, taskId: task.id, undoneBy: undos.get(call.id) }]));
    const delegated = new Set<string>();
    for await (const { type, data } of this.timeline.ofTypes(task, ["WaitBegan"]))
      if (type === "WaitBegan" && data.reason === "CHILDREN") delegated.add(data.call);
    // A dry run has done nothing, and what a fork inherits is its parent's doing.
    const floor =
      kindOf(task) === "REAL" ? Math.max(task.undo.floor, ((task.fork?.parent?.revision ?? -1) + 1) * 1000) : Infinity;
    return sideEffectsAmong([...calls.values()], await this.pinnedTools(task), delegated).filter(
      ({ call }) => orderOf(call) >= floor,
    );
  }

  /** For each call that has been undone, the id of its undo. Undos follow the task's ending, so only that part is read. */
  async undosOf(task: Task): Promise<Map<string, string>> {
    if (task.undo.round === 0) return new Map();
    const known = this.undos.get(task);
    if (known) return known;
    const tail = { beyond: null, limit: 1, backward: true };
    const [ending] = await this.timeline.select(
      task,
      tail,
      "endings",
      ofType("TaskCompleted", "TaskFailed", "TaskCancelled"),
    );
    const undos = undosAmong(await this.timeline.calls(task, ending?.revision ?? 0));
    this.undos.set(task, undos);
    return undos;
  }

  /** The approvals that no longer count: those of earlier versions of a call, and those that a fork has dropped. */
  async voidedApprovalsOf(call: TaskCall): Promise<EventOf<"ToolCallApproved">[]> {
    const forkedAt = isForkStream(taskStream(call.taskId))
      ? ((await this.require(call.taskId)).fork?.parent?.revision ?? -1)
      : -1;
    if (call.version === 1 && call.requestRevision > forkedAt) return [];
    const upTo = { id: call.taskId, revision: call.finishedAt === null ? Infinity : (call.outcomeRevision ?? 0) };
    const events = this.timeline.ofTypes(upTo, ["ToolCallApproved"], call.requestRevision + 1);
    const given = await firstOf(kept(events, ofType("ToolCallApproved")), Infinity);
    return given
      .filter(({ data, revision }) => data.call === call.id && (data.version < call.version || revision <= forkedAt))
      .filter(({ revision }) => !call.approvals.some((standing) => standing.revision === revision));
  }

  /** The tools as the task knows them, if it keeps to those that it began with. */
  protected async pinnedTools(_task: Task): Promise<readonly ToolSpec[]> {
    return [];
  }
}
