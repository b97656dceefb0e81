import { useVirtualizer } from "@tanstack/react-virtual";
import { useEffect, useRef } from "react";
import { useQuery } from "../api/hooks.ts";
import { EventPageDocument } from "../api/operations.ts";
import { Time } from "../components/values.tsx";
import { toneOf } from "../story/entries.ts";

const ROW_PX = 32;
const PAGE_EVENTS = 50;

interface Props {
  id: string;
  at: number | undefined;
  last: number;
  /** Set if the task cannot be read past this revision. */
  upTo: number | undefined;
  onSelect(revision: number): void;
}

/** A row is a revision, and only those in view are fetched. So a reconnection can neither lose one nor repeat one. */
export function Timeline({ id, at, last, upTo, onSelect }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  const list = useVirtualizer({
    count: last + 1,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_PX,
    initialOffset: () => Math.max(0, (at ?? last) - 12) * ROW_PX,
    overscan: 10,
  });
  useEffect(() => {
    if (at === undefined && isAtEnd.current) list.scrollToIndex(last);
  }, [list, at, last]);
  useEffect(() => {
    if (at !== undefined) list.scrollToIndex(at);
  }, [list, at]);
  const pages = Map.groupBy(list.getVirtualItems(), ({ index }) => Math.floor(index / PAGE_EVENTS));
  // One row is a tab stop. The slider reaches the rest.
  const stop = list.range?.startIndex ?? 0;
  return (
    <div
      className="timeline"
      ref={scroller}
      onScroll={({ currentTarget: box }) => {
        isAtEnd.current = box.scrollHeight - box.scrollTop - box.clientHeight < 2 * ROW_PX;
      }}
    >
      <div style={{ height: list.getTotalSize() }}>
        {[...pages].map(([page, rows]) => (
          <Rows
            key={page}
            id={id}
            from={page * PAGE_EVENTS}
            last={last}
            upTo={upTo}
            revisions={rows.map(({ index }) => index)}
            at={at}
            stop={stop}
            onSelect={onSelect}
          />
        ))}
      </div>
    </div>
  );
}

function Rows({
  id,
  from,
  last,
  upTo,
  revisions,
  at,
  stop,
  onSelect,
}: Props & { from: number; revisions: number[]; stop: number }) {
  const first = Math.min(PAGE_EVENTS, last + 1 - from);
  const { data, error } = useQuery(
    EventPageDocument,
    { id, at: upTo, after: from - 1, first },
    { fixed: true, keep: true },
  );
  return revisions.map((revision) => {
    const event = data?.task?.events.nodes[revision - from];
    return (
      <button
        key={revision}
        type="button"
        className={`event ${toneOf(event?.type ?? "")}${revision > (at ?? last) ? " later" : ""}`}
        style={{ top: revision * ROW_PX, height: ROW_PX }}
        tabIndex={revision === stop ? 0 : -1}
        aria-pressed={revision === at}
        onClick={() => onSelect(revision)}
      >
        <span className="number">{revision}</span>
        <b>{event?.type ?? "…"}</b>
        <span className="summary">{event?.sentence ?? error?.message}</span>
        {event && <Time at={event.at} clock />}
      </button>
    );
  });
}
