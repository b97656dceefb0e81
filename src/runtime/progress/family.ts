import { taskStream } from "../../domain/log/streams.ts";
import { kindOf } from "../../domain/task/fork.ts";
import type { Task } from "../../domain/task/task.ts";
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

/** The calls of a task and its descendants that wait for approval, as far as the caller may see them. */
export async function pendingApprovals({ tasks, reader }: Omit<FamilyDeps, "feed">, root: Task): Promise<TaskCall[]> {
  return approvalsIn(await familyOf(root, (id) => descendant(tasks, id)), reader);
}

const descendant = async (tasks: TaskRepository, id: string) =>
  (await tasks.log.unlessDamaged(() => tasks.loadOfAnyAgent(id)))?.task;

async function familyOf(root: Task, load: (id: string) => Promise<Task | undefined>): Promise<Task[]> {
  const family = [root];
  for (const { delegation } of family) {
    for (const { child, created } of delegation.children) {
      const task = created && (await load(child));
      if (task) family.push(task);
    }
  }
  return family;
}

function approvalsIn(family: Task[], reader: TaskReader): TaskCall[] {
  return family.flatMap((task) =>
    task.calls
      .filter((call) => call.status === "AWAITING_APPROVAL" && reader.shows(task, call))
      .map((call) => ({ ...call, taskId: task.id, kind: kindOf(task) })),
  );
}

/** Follows the open descendants of a task, since whoever follows it must also learn of the approvals that they wait for. */
export class Family {
  private readonly members = new Map<string, Member>();
  /** Whether a descendant has changed since `approvalsOf` last looked. */
  hasChanged = false;

  constructor(
    private readonly deps: FamilyDeps,
    private readonly onChange: () => void,
  ) {}

  async approvalsOf(root: Task): Promise<TaskCall[]> {
    this.hasChanged = false;
    const family = await familyOf(root, (id) => this.current(id));
    this.keepOnly(new Set(family.map(({ id }) => id)));
    return approvalsIn(family, this.deps.reader);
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
