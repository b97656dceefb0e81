import { Link } from "wouter";
import { addressOf, useQuery, useShowsAllTenants } from "../api/hooks.ts";
import { EvaluationsDocument } from "../api/operations.ts";
import { humanize, percent, usd } from "../components/format.ts";
import { Card, Empty, Loaded } from "../components/page.tsx";
import { Pager, usePaging } from "../components/paging.tsx";
import { Table } from "../components/table.tsx";
import { Badge, Facts, Time, Value } from "../components/values.tsx";

type Outcome = { task: string; failed: string[]; messages?: Record<string, string> };
type Measures = Record<string, number | null>;

/** The form of `Evaluation.report`. */
interface Report {
  suite?: string;
  change?: { instructions?: string; model?: string; toolNames?: string[] };
  baseline: Measures;
  candidate: Measures;
  cases: { name: string; regressed: boolean; baseline: Outcome[]; candidate: Outcome[] }[];
}

const MEASURES = [
  ["Success", "success", percent],
  ["All runs pass", "allPassed", percent],
  ["Traceability", "traceability", percent],
  ["Cost a run", "costUsd", usd],
] as const;

export function Evaluations() {
  const [paging, showsTenants] = [usePaging(), useShowsAllTenants()];
  return (
    <Loaded query={useQuery(EvaluationsDocument, paging.cursors)}>
      {({ evaluations }) => (
        <div className="stack">
          {evaluations.totalCount === 0 && (
            <Empty>
              No evaluation has been run. <code>perdure eval</code> runs one. To compare a fork with its parent, open
              the fork.
            </Empty>
          )}
          {evaluations.nodes.map(({ name, tenant, at, cases, regressions, report }) => (
            <Card
              key={`${name} ${tenant}`}
              title={`Evaluation ${name}${showsTenants && tenant ? ` of ${tenant}` : ""}`}
              actions={
                <>
                  <Time at={at} />
                  <Badge of={regressions > 0 ? "REGRESSED" : "PASSED"}>
                    {regressions} of {cases} regressed
                  </Badge>
                </>
              }
            >
              <Results report={report as Report} />
            </Card>
          ))}
          <Pager page={evaluations} paging={paging} />
        </div>
      )}
    </Loaded>
  );
}

function Results({ report: { suite, change, baseline, candidate, cases } }: { report: Report }) {
  const failing = cases.flatMap((each) => {
    const run = each.candidate.find(({ failed }) => failed.length > 0);
    const before = each.baseline.find(({ failed }) => failed.length === 0) ?? each.baseline[0];
    return run ? [{ ...each, id: run.task, run, before }] : [];
  });
  const { instructions, model, toolNames } = change ?? {};
  return (
    <div className="stack">
      <Facts
        of={{
          Suite: suite,
          Change: change && !instructions && !model && !toolNames && "The agent as the config had it",
          "New instructions": instructions && <Value of={instructions} shown={400} />,
          "New model": model,
          "New tools": toolNames && (toolNames.join(", ") || "None"),
        }}
      />
      <Table
        rows={[
          { name: "Baseline", of: baseline },
          { name: "Candidate", of: candidate },
        ]}
        empty=""
        columns={{
          side: ({ name }) => name,
          ...Object.fromEntries(
            MEASURES.map(([label, key, show]) => [label, ({ of }: { of: Measures }) => show(of[key] ?? null)]),
          ),
        }}
      />
      <Table
        rows={failing}
        wide="Failed checks"
        empty="Every case passed."
        columns={{
          case: ({ name, run, before }) => (
            <Link
              className="wrapped"
              href={before ? addressOf("/compare", { a: before.task, b: run.task }) : `/tasks/${run.task}`}
            >
              {name}
            </Link>
          ),
          "Failed checks": ({ run: { failed, messages } }) =>
            failed.map((check) => (
              <p key={check}>
                <b>{humanize(check)}</b>
                {messages?.[check] && `: ${messages[check]}`}
              </p>
            )),
          verdict: ({ regressed }) =>
            regressed ? <Badge of="REGRESSED" /> : <Badge of="">No worse than the baseline</Badge>,
        }}
      />
    </div>
  );
}
