import { Link } from "wouter";
import { useAgents, useQuery, useUrlState } from "../api/hooks.ts";
import type { OverviewQuery } from "../api/operations.ts";
import { OverviewDocument } from "../api/operations.ts";
import { count, humanize, percent, usd } from "../components/format.ts";
import { Filters, Select } from "../components/forms.tsx";
import { Card, Loaded, Page } from "../components/page.tsx";
import { Table } from "../components/table.tsx";
import { Plot } from "./plot.tsx";

const DAY_MS = 86_400_000;
const PERIODS: Record<string, string> = { 7: "7 days", 14: "14 days", 30: "30 days", 90: "90 days" };

export function Overview() {
  const agents = useAgents();
  const [{ agent, days: asked = "14" }] = useUrlState();
  const length = PERIODS[asked] ? Number(asked) : 14;
  const days = Array.from({ length }, (_, index) =>
    new Date(Date.now() - (length - 1 - index) * DAY_MS).toISOString().slice(0, 10),
  );
  const query = useQuery(
    OverviewDocument,
    { filter: { agent, since: `${days[0]}T00:00:00Z` } },
    { fixed: true, everyMs: 10_000 },
  );
  return (
    <Page title="Overview" about="Real tasks, by the day that they began, in UTC.">
      <Filters submit="Show">
        <Select label="Agent" name="agent" any="All" options={agents} defaultValue={agent} />
        <Select label="Period" name="days" options={PERIODS} defaultValue={length} />
      </Filters>
      <Loaded query={query}>{(data) => <Figures data={data} days={days} />}</Loaded>
    </Page>
  );
}

function Figures({ data, days }: { data: OverviewQuery; days: string[] }) {
  const series = (name: string, tone: string, pick: (row: OverviewQuery["days"][number]) => number) => ({
    name,
    tone,
    values: days.map((day) => data.days.reduce((sum, row) => sum + (row.day === day ? pick(row) : 0), 0)),
  });
  return (
    <>
      <div className="tiles">
        {(["queued", "running", "waiting", "paused"] as const).map((status) => (
          <Link key={status} className="card" href={`/tasks?status=${status.toUpperCase()}`}>
            <b>{count(data[status].totalCount)}</b> {humanize(status)} now
          </Link>
        ))}
      </div>
      <div className="plots">
        <Plot
          title="Success"
          days={days}
          show={count}
          empty="No task has ended."
          series={[series("Completed", "good", (row) => row.completed), series("Failed", "bad", (row) => row.failed)]}
        />
        <Plot
          title="Cost"
          days={days}
          show={usd}
          empty="No cost is known. A model needs a price in the config."
          series={[series("Spent", "busy", (row) => row.totalCostUsd ?? 0)]}
        />
        <Plot
          title="Backlog"
          days={days}
          show={count}
          empty="No task is open."
          series={[series("Still open", "warn", (row) => row.tasks - row.completed - row.failed - row.cancelled)]}
        />
      </div>
      <Card title="By agent and version">
        <Table
          rows={data.versions}
          wide="failures"
          empty="No task began in this period."
          columns={{
            agent: ({ agent, agentVersion }) => (
              <>
                {agent} <code className="muted">{agentVersion.slice(0, 8)}</code>
              </>
            ),
            tasks: ({ tasks }) => count(tasks),
            success: ({ successRate }) => percent(successRate),
            "Median cost": ({ costUsd }) => usd(costUsd.p50),
            "Median time": ({ seconds }) => (seconds.p50 === null ? "–" : `${count(seconds.p50)} s`),
            failures: ({ failures }) =>
              failures
                .map(({ cause, tool, count: times }) => `${times} × ${cause}${tool ? ` (${tool})` : ""}`)
                .join(", ") || "–",
          }}
        />
      </Card>
      {data.spendCaps.length > 0 && (
        <Card title="Spend caps">
          <ul className="rows">
            {data.spendCaps.map(({ agent, measure, period, spent, limit }) => {
              const name = `${agent ?? "All agents"}, ${measure === "usd" ? "cost" : measure} this ${period}`;
              const show = measure === "usd" ? usd : count;
              return (
                <li key={name}>
                  <span>{name}</span>
                  <progress aria-label={name} value={spent} max={limit} />
                  <span>
                    {show(spent)} of {show(limit)}
                  </span>
                </li>
              );
            })}
          </ul>
        </Card>
      )}
    </>
  );
}
