import { Link } from "wouter";
import { useQuery, useUrlState } from "../api/hooks.ts";
import { EvaluationsDocument } from "../api/operations.ts";
import { percent, usd } from "../components/format.ts";
import { Card, Empty, Loaded } from "../components/page.tsx";
import { Pager, Table } from "../components/table.tsx";
import { Badge, Time } from "../components/values.tsx";

type Outcome = { task: string; failed: string[] };
type Measures = Record<string, number | null>;

/** The form of `Evaluation.report`. */
interface Report {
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
  const [{ after }] = useUrlState();
  return (
    <Loaded query={useQuery(EvaluationsDocument, { after })}>
      {({ evaluations }) => (
        <div className="stack">
          {evaluations.totalCount === 0 && (
            <Empty>
              No evaluation has been run. <code>perdure eval</code> runs one. To compare a fork with its parent, open
              the fork.
            </Empty>
          )}
          {evaluations.nodes.map(({ name, at, cases, regressions, report }) => (
            <Card
              key={name}
              title={`Evaluation ${name}`}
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
          <Pager page={evaluations} />
        </div>
      )}
    </Loaded>
  );
}

function Results({ report: { baseline, candidate, cases } }: { report: Report }) {
  const failing = cases.flatMap((each) => {
    const run = each.candidate.find(({ failed }) => failed.length > 0);
    return run ? [{ ...each, run }] : [];
  });
  return (
    <div className="stack">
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
          case: ({ name, run, baseline: [first] }) => (
            <Link href={first ? `/compare?a=${first.task}&b=${run.task}` : `/tasks/${run.task}`}>{name}</Link>
          ),
          "Failed checks": ({ run }) => run.failed.join(", "),
          verdict: ({ regressed }) => <Badge of={regressed ? "REGRESSED" : "AS_THE_BASELINE"} />,
        }}
      />
    </div>
  );
}
