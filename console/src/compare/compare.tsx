import { useQuery } from "../api/hooks.ts";
import type { PairKind, ShownStepFragment, SideFragment } from "../api/operations.ts";
import { CompareDocument } from "../api/operations.ts";
import { CallBadges } from "../calls/call.tsx";
import { Differences } from "../components/differences.tsx";
import { Filtered } from "../components/filters.tsx";
import { counted, duration, truncate, usd } from "../components/format.ts";
import { Markdown } from "../components/markdown.tsx";
import { Card, Loaded, Page } from "../components/page.tsx";
import { Pager, usePaging } from "../components/paging.tsx";
import { Badge, Facts, GoalLink, TaskLink, TaskStatus } from "../components/values.tsx";
import { Evaluations } from "./evaluations.tsx";

export function Compare() {
  return (
    <Page title="Compare" about="Two tasks step by step, and the results of evaluations. The start of an id will do.">
      <Filtered
        submit="Compare"
        filters={{ a: { label: "First task's id", required: true }, b: { label: "Second task's id", required: true } }}
      >
        {({ a, b }) => (a && b ? <Comparison a={a} b={b} /> : <Evaluations />)}
      </Filtered>
    </Page>
  );
}

/** The list of steps opens at the first difference. */
function Comparison(ids: { a: string; b: string }) {
  const paging = usePaging();
  return (
    <Loaded query={useQuery(CompareDocument, { ...ids, ...paging.cursors }, { fixed: true, everyMs: 3000 })}>
      {({ compareTasks: { identical, firstDifferentStep, a, b, promptDifferences, steps } }) => (
        <div className="stack">
          <p className={`notice ${identical ? "good" : "warn"}`}>
            {identical ? "The steps are identical." : `The first difference is at step ${firstDifferentStep}.`}
          </p>
          <div className="pair">
            <Side title="First" task={a} />
            <Side title="Second" task={b} />
          </div>
          {steps.nodes.map((pair) => (
            <Card
              key={`${pair.a?.number} ${pair.b?.number}`}
              title={`Step ${(pair.a ?? pair.b)?.number}`}
              actions={<Badge of={pair.kind}>{KINDS[pair.kind]}</Badge>}
            >
              <div className="sides">
                <Step id={a.id} step={pair.a} />
                <Step id={b.id} step={pair.b} />
              </div>
              <Differences of={pair.differences} />
            </Card>
          ))}
          <Pager
            page={steps}
            paging={paging}
            labels={[identical ? "First page" : "First difference", "Earlier steps", "Later steps"]}
          />
          {promptDifferences.length > 0 && (
            <Card title="How the prompts differ">
              <Differences of={promptDifferences} />
            </Card>
          )}
        </div>
      )}
    </Loaded>
  );
}

const KINDS: Record<PairKind, string> = {
  SAME: "Same",
  CHANGED: "Changed",
  ONLY_A: "Only in the first",
  ONLY_B: "Only in the second",
};

function Side({ title, task }: { title: string; task: SideFragment }) {
  const { steps, totalTokens, costUsd, seconds } = task.usage;
  const outcome = truncate(task.error ?? task.reply, 400);
  const spent = [
    counted(steps, "step"),
    counted(totalTokens, "token"),
    costUsd !== null && usd(costUsd),
    duration(seconds),
  ];
  return (
    <Card title={title} actions={<TaskStatus task={task} />}>
      <Facts
        of={{
          Task: <GoalLink {...task} />,
          Spent: spent.filter(Boolean).join(", "),
          Outcome: outcome && <Markdown text={outcome} />,
        }}
      />
    </Card>
  );
}

function Step({ id, step }: { id: string; step: ShownStepFragment | null }) {
  if (!step) return <span className="muted">No such step</span>;
  return (
    <div>
      <TaskLink id={id} at={step.revision}>
        Step {step.number}
      </TaskLink>
      {step.text && <Markdown text={truncate(step.text, 300) ?? ""} />}
      {step.calls.map((call) => (
        <p key={call.id}>
          <code>{call.tool}</code> <CallBadges call={call} />
        </p>
      ))}
    </div>
  );
}
