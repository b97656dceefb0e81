import type { ReactNode } from "react";
import { useEffect, useRef, useState } from "react";
import { useUrlState } from "../api/hooks.ts";
import { count } from "../components/format.ts";
import { BadAddress, Notice } from "../components/page.tsx";
import { Time } from "../components/values.tsx";
import { Story } from "../story/story.tsx";
import { Waterfall } from "../story/waterfall.tsx";
import { EventAt } from "./event.tsx";
import type { ShownTask } from "./state.tsx";
import { Timeline } from "./timeline.tsx";

const VIEWS = { story: "Story", waterfall: "Waterfall", events: "Events" };

interface Props {
  id: string;
  at: number | undefined;
  last: number;
  shown: ShownTask | null | undefined;
  /** Whether the stream goes on after `last`, and cannot be read there. */
  endsEarly?: boolean;
  children?: ReactNode;
}

/** What happened in a task, in three views that all end at the slider's revision. */
export function History({ id, at, last, shown, endsEarly, children }: Props) {
  const [{ view = "story" }, change] = useUrlState();
  const select = (revision: number | undefined) =>
    change({ at: revision?.toString(), "story.after": undefined, "story.before": undefined }, { replace: true });
  return (
    <div className="stack">
      <section className="card stack" aria-label="History">
        <div className="heading">
          <div className="actions">
            {Object.entries(VIEWS).map(([name, label]) => (
              <button
                key={name}
                type="button"
                className="tab"
                aria-pressed={name === view}
                onClick={() => change({ view: name })}
              >
                {label}
              </button>
            ))}
          </div>
          <Slider value={at ?? last} last={last} onSelect={select} />
        </div>
        {at !== undefined && (
          <Notice tone="busy">
            This page shows the task as it was at revision {count(at)}
            {shown?.revision === at && (
              <>
                , on <Time at={shown.updatedAt} />
              </>
            )}
            .{" "}
            {!endsEarly && (
              <button type="button" className="link" onClick={() => select(undefined)}>
                Go to the latest
              </button>
            )}
          </Notice>
        )}
        {view === "story" && <Story id={id} at={at} shown={shown} />}
        {view === "waterfall" && <Waterfall id={id} at={at} shown={shown} />}
        {view === "events" && (
          <Timeline id={id} at={at} last={last} upTo={endsEarly ? last : undefined} onSelect={select} />
        )}
        {!Object.hasOwn(VIEWS, view) && <BadAddress problem="A task has no such view." />}
        {children}
      </section>
      {at !== undefined && <EventAt id={id} revision={at} />}
    </div>
  );
}

/** The page follows once the slider has rested this long, so that a drag does not load every revision on its way. */
const REST_MS = 120;

function Slider({ value, last, onSelect }: { value: number; last: number; onSelect(revision: number): void }) {
  const [dragged, drag] = useState<number>();
  const latest = useRef(onSelect);
  latest.current = onSelect;
  useEffect(() => {
    if (dragged === undefined) return undefined;
    const timer = setTimeout(() => {
      latest.current(dragged);
      drag(undefined);
    }, REST_MS);
    return () => clearTimeout(timer);
  }, [dragged]);
  return (
    <div className="slider">
      <input
        type="range"
        aria-label="Revision"
        min={0}
        max={last}
        value={dragged ?? value}
        onChange={({ target }) => drag(target.valueAsNumber)}
      />
      <span className="muted">
        {count(dragged ?? value)} of {count(last)}
      </span>
    </div>
  );
}
