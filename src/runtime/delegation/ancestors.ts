import { usedAmounts } from "../../domain/task/budget.ts";
import type { Measure } from "../../domain/task/budget-limits.ts";
import type { Task } from "../../domain/task/task.ts";
import type { TaskRepository } from "../task/repository.ts";

/** One model call can exceed a child's whole share of these measures, so shares alone do not bound the total. */
const MEASURES = ["usd", "tokens"] as const;

/** The nearest ancestor whose budget is spent, counting what its descendants have spent and not yet reported. */
export async function spentAncestor(
  task: Task,
  tasks: TaskRepository,
): Promise<{ id: string; measure: Measure } | undefined> {
  const load = async (id: string) =>
    id === task.id ? task : (await tasks.log.unlessDamaged(() => tasks.load(id)))?.task;
  const withOpenDescendants = async (each: Task | undefined): Promise<Task[]> => {
    if (!each) return [];
    // A child that is only undoing its calls has already been charged to its parent.
    const children = each.delegation.children.filter((child) => "limits" in child);
    const below = await Promise.all(children.map(({ child }) => load(child).then(withOpenDescendants)));
    return [each, ...below.flat()];
  };

  for (let child = task; child.delegation.lineage && !child.budget.isOwn; ) {
    const parent = await load(child.delegation.lineage.parent);
    if (!parent) return undefined;
    const { limits } = parent.budget;
    const family = MEASURES.some((each) => limits[each] !== null) ? await withOpenDescendants(parent) : [];
    const measure = MEASURES.find(
      (each) => family.reduce((sum, { budget }) => sum + usedAmounts(budget)[each], 0) >= (limits[each] ?? Infinity),
    );
    if (measure) return { id: parent.id, measure };
    child = parent;
  }
  return undefined;
}
