import { taskStream } from "../../domain/log/streams.ts";
import type { WaitReason } from "../../domain/task/events.ts";
import { kindOf } from "../../domain/task/fork.ts";
import { statusOf, type TaskStatus, waitingFor } from "../../domain/task/status.ts";
import type { Task } from "../../domain/task/task.ts";
import { waitsFor } from "../../domain/task/waits.ts";
import type { Feed } from "../log/feed.ts";
import type { TaskReader } from "../task/reader.ts";
import type { TaskRepository } from "../task/repository.ts";
import type { TaskCall } from "../task/timeline.ts";

export interface FamilyDeps {
  feed: Pick<Feed, "follow">;
  tasks: TaskRepository;
  reader: TaskReader;
}

interface Member {
  task: Task;
  isStale: boolean;
  leaving: AbortController;
}

/** What a task and its descendants wait for from people, as far as the caller may see it. */
export interface Pending {
  approvals: TaskCall[];
  questions: { taskId: string; revision: number }[];
  /** Whether any of them is paused, or has spent its budget. */
  stalled: boolean;
}

export const isStalled = (status: TaskStatus, waitingFor: readonly WaitReason[]): boolean =>
  status === "PAUSED" || (status === "WAITING" && waitingFor.includes("BUDGET"));

export async function pendingOf(deps: Omit<FamilyDeps, "feed">, root: Task): Promise<Pending> {
  return pendingIn(await familyOf(root, (id) => descendant(deps.tasks, id)), deps);
}

const descendant = async (tasks: TaskRepository, id: string) =>
  (await tasks.log.unlessDamaged(() => tasks.loadOfAnyAgent(id)))?.task;

async function familyOf(root: Task, load: (id: string) => Promise<Task | undefined>): Promise<Task[]> {
  const family = [root];
  for (const { delegation } of family) {
    for (const { child, created, recalled, unwanted } of delegation.children) {
      const task = created && !recalled && !unwanted && (await load(child));
      if (task) family.push(task);
    }
  }
  return family;
}

function pendingIn(family: Task[], { reader, tasks }: Omit<FamilyDeps, "feed">): Pending {
  return {
    approvals: family.flatMap((task) =>
      task.calls
        .filter((call) => call.status === "AWAITING_APPROVAL" && reader.shows(task, call))
        .map((call) => ({ ...call, taskId: task.id, kind: kindOf(task) })),
    ),
    questions: family
      .filter((task) => tasks.shows(task) && !task.lifecycle.ending)
      .flatMap((task) => waitsFor(task, "INPUT").map(({ revision }) => ({ taskId: task.id, revision }))),
    stalled: family.some((task) => isStalled(statusOf(task), waitingFor(task))),
  };
}

/** Follows the open descendants of a task, since whoever follows it must also learn what they wait for. */
export class Family {
  private readonly members = new Map<string, Member>();
  /** Whether a descendant has changed since `pendingOf` last looked. */
  hasChanged = false;

  constructor(
    private readonly deps: FamilyDeps,
    private readonly onChange: () => void,
  ) {}

  async pendingOf(root: Task): Promise<Pending> {
    this.hasChanged = false;
    const family = await familyOf(root, (id) => this.current(id));
    this.keepOnly(new Set(family.map(({ id }) => id)));
    return pendingIn(family, this.deps);
  }

  stop(): void {
    this.keepOnly(new Set());
  }

  private keepOnly(ids: Set<string>): void {
    for (const [id, { leaving }] of this.members) {
      if (ids.has(id)) continue;
      leaving.abort();
      this.members.delete(id);
    }
  }

  private async current(id: string): Promise<Task | undefined> {
    const known = this.members.get(id);
    if (known && !known.isStale) return known.task;
    if (known) known.isStale = false;
    const task = await descendant(this.deps.tasks, id);
    if (task && known) known.task = task;
    else if (task) void this.follow({ task, isStale: false, leaving: new AbortController() });
    return task;
  }

  private async follow(member: Member): Promise<void> {
    const { id, revision } = member.task;
    const changed = () => {
      member.isStale = true;
      this.hasChanged = true;
      this.onChange();
    };
    this.members.set(id, member);
    try {
      for await (const _ of this.deps.feed.follow(taskStream(id), revision + 1, member.leaving.signal)) changed();
    } catch {
      // Loading it anew either mends this or meets the same error, which then reaches the caller.
      this.members.delete(id);
      changed();
    }
  }
}
