import { useState } from "react";
import { useUrlState } from "../api/hooks.ts";
import type { EndsFragment } from "../api/operations.ts";
import { count } from "./format.ts";

interface Cursors {
  after?: string;
  before?: string;
}

export interface Paging {
  cursors: Cursors;
  go(to: Cursors): void;
}

/** A list's page is part of the address. A view with several lists gives each a name. */
export function usePaging(list = ""): Paging {
  const [address, change] = useUrlState();
  const [after, before] = list ? [`${list}.after`, `${list}.before`] : ["after", "before"];
  return {
    cursors: { after: address[after], before: address[before] },
    go: (to) => change({ [after]: to.after, [before]: to.before }),
  };
}

/** For a list that has no address, such as one in a dialog. */
export function useLocalPaging(): Paging {
  const [cursors, go] = useState<Cursors>({});
  return { cursors, go };
}

interface Props {
  page: { nodes: readonly unknown[]; totalCount?: number; pageInfo: EndsFragment };
  paging: Paging;
  /** The labels of the first, the previous and the next page. */
  labels?: [string, string, string];
}

export function Pager({ page, paging: { cursors, go }, labels = ["First page", "Previous page", "Next page"] }: Props) {
  const { hasNextPage, hasPreviousPage, startCursor, endCursor } = page.pageInfo;
  const hasMoved = Boolean(cursors.after ?? cursors.before);
  if (!hasNextPage && !hasPreviousPage && !hasMoved) return null;
  const moves: [boolean, Cursors][] = [
    [hasMoved, {}],
    [hasPreviousPage, { before: startCursor ?? undefined }],
    [hasNextPage, { after: endCursor ?? undefined }],
  ];
  return (
    <div className="pager">
      {page.totalCount !== undefined && (
        <span className="muted">
          {page.nodes.length} of {count(page.totalCount)}
        </span>
      )}
      {moves.map(([isPossible, to], index) => (
        <button key={labels[index]} type="button" disabled={!isPossible} onClick={() => go(to)}>
          {labels[index]}
        </button>
      ))}
    </div>
  );
}
