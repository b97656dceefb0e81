import { Link } from "wouter";
import { addressOf, useQuery } from "../api/hooks.ts";
import { LeftOutFilesDocument, type SpendingFragment, type TaskAtQuery } from "../api/operations.ts";
import { CallLink } from "../calls/call.tsx";
import { count, duration, ERASED, isObject, percent, usd } from "../components/format.ts";
import { Card, Notice } from "../components/page.tsx";
import { Pager, usePaging } from "../components/paging.tsx";
import { Table } from "../components/table.tsx";
import { Badge, Facts, Fields, Meter, TaskLink, Value } from "../components/values.tsx";

export type ShownTask = NonNullable<TaskAtQuery["task"]>;

export function TaskState({ task, at }: { task: ShownTask; at: number | undefined }) {
  const { phase, plan, facts, hypotheses, fields } = task.state;
  return (
    <>
      {task.error && task.status !== "PAUSED" && <Notice tone="bad">{task.error}</Notice>}
      {(plan.length > 0 || phase) && (
        <Card
          title="Plan"
          actions={
            plan.length > 0 && (
              <span className="muted">
                {plan.filter(({ status }) => status === "DONE").length} of {plan.length} done
              </span>
            )
          }
        >
          {phase && <p className="muted">{phase}</p>}
          <ul className="rows">
            {plan.map((step) => (
              <li key={step.id}>
                <span>{step.title}</span>
                <Badge of={step.status} />
              </li>
            ))}
          </ul>
        </Card>
      )}
      {facts.length + hypotheses.length > 0 && (
        <Card title="Facts">
          <ul className="rows">
            {facts.map(({ id, text, toolCallId }) => (
              <li key={id}>
                <span>{text ?? ERASED}</span>
                {toolCallId && <CallLink id={toolCallId}>Source</CallLink>}
              </li>
            ))}
            {hypotheses.map(({ id, text }) => (
              <li key={id}>
                <span>{text ?? ERASED}</span>
                <Badge of="MARK">Not confirmed</Badge>
              </li>
            ))}
          </ul>
        </Card>
      )}
      {isObject(fields) && Object.keys(fields).length > 0 && (
        <Card title="State">
          <Fields of={fields} />
        </Card>
      )}
      <Card title="Budget">
        <Budget task={task} />
      </Card>
      {task.stateBar?.includes("\nWorkspace: ") && <LeftOutFiles id={task.id} at={at} />}
      <About task={task} />
    </>
  );
}

function About({ task: { id, goal, stage, agentVersion, trigger, parent, fork, stateBar } }: { task: ShownTask }) {
  return (
    <Card title="About">
      <div className="stack">
        <Facts
          of={{
            Stage: stage,
            Version: <code>{agentVersion.slice(0, 12)}</code>,
            Trigger: trigger && <Link href={addressOf("/triggers", { name: trigger })}>{trigger}</Link>,
            Parent: parent && <TaskLink id={parent.id} />,
            "Fork of": fork && (
              <>
                <TaskLink id={fork.parentId} at={fork.revision} />, with {fork.tools.toLowerCase()} tools.{" "}
                {goal !== null && (
                  <Link href={addressOf("/compare", { a: fork.parentId, b: id })}>Compare with it</Link>
                )}
              </>
            ),
          }}
        />
        <details>
          <summary>The state bar</summary>
          <Value of={stateBar ?? ERASED} />
        </details>
      </div>
    </Card>
  );
}

/** Asking reads the task's snapshots, so it is done only when the state bar says that they leave something out. */
function LeftOutFiles({ id, at }: { id: string; at: number | undefined }) {
  const paging = usePaging("files");
  const workspace = useQuery(LeftOutFilesDocument, { id, at, ...paging.cursors }, { keep: true }).data?.task?.workspace;
  if (!workspace?.skipped) return null;
  return (
    <Card title={`Files that are not in the log (${count(workspace.skipped)})`}>
      <Table
        rows={workspace.leftOut.nodes}
        wide="where"
        empty="They are in the task's folder."
        columns={{
          file: ({ path }) => <code>{path}</code>,
          why: ({ bytes, limit }) => (limit ? `${count(bytes)} bytes, past limits.${limit}` : "It cannot be read."),
          where: ({ keptIn }) => <code>{keptIn}</code>,
        }}
      />
      <Pager page={workspace.leftOut} paging={paging} />
    </Card>
  );
}

export function measuresOf({ usage, budget }: SpendingFragment) {
  return [
    { key: "steps", name: "Steps", used: usage.steps, limit: budget.steps, show: count },
    {
      key: "tokens",
      name: usage.estimated ? "Tokens, estimated" : "Tokens",
      used: usage.totalTokens,
      limit: budget.tokens,
      show: count,
    },
    { key: "usd", name: "Cost", used: usage.costUsd, limit: budget.usd, show: usd },
    { key: "seconds", name: "Working time", used: usage.seconds, limit: budget.seconds, show: duration },
  ];
}

export const Budget = ({ task }: { task: SpendingFragment }) => (
  <div className="meters">
    {measuresOf(task).map(({ key, ...measure }) => (
      <Meter key={key} {...measure} />
    ))}
    {Boolean(task.usage.cacheHitRate) && (
      <p className="muted">{percent(task.usage.cacheHitRate)} of the input came from the cache.</p>
    )}
  </div>
);
