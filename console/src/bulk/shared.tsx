import type { BulkActionKind, BulkOutcomesFragment } from "../api/operations.ts";
import { ERASED, humanize, isObject, visible } from "../components/format.ts";
import type { Paging } from "../components/paging.tsx";
import { Badge, TaskLink } from "../components/values.tsx";

export const BULK_KINDS: Record<BulkActionKind, string> = {
  RESUME: "Resume",
  PAUSE: "Pause",
  CANCEL: "Cancel",
  RAISE_BUDGET: "Raise the budget",
  UPGRADE: "Upgrade",
  RETRY: "Retry",
};

/** A filter or a budget in words. One with no fields gives the empty text. */
export function conditionsText(fields: unknown): string {
  if (!isObject(fields)) return ERASED;
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  return visible(given.map(([name, value]) => `${humanize(name)}: ${[value].flat().join(", ")}`).join(" · "));
}

export function Outcomes({ of }: { of: BulkOutcomesFragment["nodes"] }) {
  return (
    <ul className="rows outcomes">
      {of.map(({ taskId, outcome, message }) => (
        <li key={taskId}>
          <TaskLink id={taskId} />
          <span>{message}</span>
          <Badge of={outcome} />
        </li>
      ))}
    </ul>
  );
}

/** These lists are read only forward. */
export function ForwardPager({ page, paging }: { page: BulkOutcomesFragment; paging: Paging }) {
  const { hasNextPage, endCursor } = page.pageInfo;
  if (!hasNextPage && !paging.cursors.after) return null;
  return (
    <div className="pager">
      <button type="button" disabled={!paging.cursors.after} onClick={() => paging.go({})}>
        First page
      </button>
      <button type="button" disabled={!hasNextPage} onClick={() => paging.go({ after: endCursor ?? undefined })}>
        Next page
      </button>
    </div>
  );
}
