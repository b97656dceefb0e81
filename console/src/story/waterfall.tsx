import type { Activity } from "../api/operations.ts";
import { duration, sum, usd } from "../components/format.ts";
import { Empty, Loaded } from "../components/page.tsx";
import { Pager, usePaging } from "../components/paging.tsx";
import type { ShownTask } from "../tasks/state.tsx";
import { type Entry, STORY_PAGES, useStory } from "./entries.ts";

const ACTIVITIES: Record<Activity, { label: string; tone: string }> = {
  MODEL: { label: "Model", tone: "busy" },
  TOOL: { label: "Tools", tone: "good" },
  PERSON: { label: "Waiting for people", tone: "warn" },
  CHILD: { label: "Children", tone: "child" },
  WAIT: { label: "Timers and signals", tone: "" },
};

interface Row {
  key: string;
  label: string;
  activity: Activity;
  from: number;
  until: number;
  costUsd: number | null;
}

function rowsOf({ revision, at, step, type, spans, costUsd }: Entry, end: number): Row[] {
  // A child's cost is charged when it ends, and its time is that of the call which waited for it.
  if (spans.length === 0)
    return costUsd === null
      ? []
      : [
          {
            key: `${revision}`,
            label: "Cost of a child",
            activity: "CHILD",
            from: Date.parse(at),
            until: Date.parse(at),
            costUsd,
          },
        ];
  const what =
    step === null ? ({ UndoRequested: "Undo", SummaryWritten: "Summary" }[type] ?? "Failed request") : `Step ${step}`;
  return spans.map(({ activity, name, from, until }, index) => ({
    key: `${revision} ${index}`,
    label: `${what}: ${{ MODEL: "model ", PERSON: "a person, for " }[String(activity)] ?? ""}${name ?? "a call"}`,
    activity,
    from: Date.parse(from),
    until: Math.max(Date.parse(from), until === null ? end : Date.parse(until)),
    costUsd: index === 0 ? costUsd : null,
  }));
}

/** Where the time and the money of one page of the story went. */
export function Waterfall({
  id,
  at,
  shown,
}: {
  id: string;
  at: number | undefined;
  shown: ShownTask | null | undefined;
}) {
  const paging = usePaging("story");
  const end = at !== undefined && shown ? Date.parse(shown.updatedAt) : Date.now();
  return (
    <Loaded query={useStory(id, at, paging)}>
      {({ task }) => {
        if (!task) return null;
        const { nodes, pageInfo } = task.story;
        const rows = nodes.toReversed().flatMap((entry) => rowsOf(entry, end));
        return (
          <>
            <Pager page={task.story} paging={paging} labels={STORY_PAGES} />
            {rows.length === 0 ? (
              <Empty>No step has been taken here.</Empty>
            ) : (
              <Bars rows={rows} isWhole={!pageInfo.hasNextPage && !pageInfo.hasPreviousPage} />
            )}
          </>
        );
      }}
    </Loaded>
  );
}

function Bars({ rows, isWhole }: { rows: Row[]; isWhole: boolean }) {
  const [start, end] = [Math.min(...rows.map(({ from }) => from)), Math.max(...rows.map(({ until }) => until))];
  const share = (ms: number) => `${(100 * ms) / Math.max(1, end - start)}%`;
  const costs = rows.flatMap(({ costUsd }) => costUsd ?? []);
  const seconds = (some: Row[]) => sum(some.map(({ from, until }) => until - from)) / 1000;
  return (
    <>
      <p className="about">
        <b>
          {isWhole ? "In all" : "On this page"}: {duration((end - start) / 1000)}
          {costs.length > 0 && ` and ${usd(sum(costs))}`}
        </b>
        {Object.entries(ACTIVITIES).map(([activity, { label, tone }]) => {
          const own = rows.filter((row) => row.activity === activity);
          return (
            own.length > 0 && (
              <span key={activity} className={`legend ${tone}`}>
                {label}: {duration(seconds(own))}
              </span>
            )
          );
        })}
      </p>
      <table className="waterfall">
        <thead>
          <tr>
            {["What", "When", "Time", "Cost"].map((name) => (
              <th key={name} scope="col">
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={row.key} className={ACTIVITIES[row.activity].tone}>
              <th scope="row">{row.label}</th>
              <td>
                <div role="img" aria-label={`After ${duration((row.from - start) / 1000)}`}>
                  <i style={{ left: share(row.from - start), width: share(row.until - row.from) }} />
                </div>
              </td>
              <td>{duration(seconds([row]))}</td>
              <td>
                {row.costUsd !== null && (
                  <>
                    {usd(row.costUsd)}
                    <i style={{ width: `${(100 * row.costUsd) / (Math.max(...costs) || 1)}%` }} />
                  </>
                )}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </>
  );
}
