import { useState } from "react";
import { Link } from "wouter";
import { usePermissions, useQuery, useUrlState } from "../api/hooks.ts";
import type { SpendingFragment } from "../api/operations.ts";
import {
  CheckpointsDocument,
  LeftOutFilesDocument,
  TaskAroundDocument,
  TaskDetailDocument,
} from "../api/operations.ts";
import { Verify } from "../audit/cards.tsx";
import { count, ERASED, usd } from "../components/format.ts";
import { Card, Empty, Loaded } from "../components/page.tsx";
import { Pager, Table } from "../components/table.tsx";
import { Badge, Facts, TaskLink, TaskStatus, Value } from "../components/values.tsx";

export function TaskState({ id, at }: { id: string; at: number | undefined }) {
  const [{ children }] = useUrlState();
  const query = useQuery(TaskDetailDocument, { id, at, children }, { keep: true });
  const may = usePermissions();
  const { nodes: forks = [], totalCount = 0 } = useQuery(TaskAroundDocument, { id }).data?.forks ?? {};
  return (
    <div className="stack">
      <Loaded query={query}>
        {({ task }) =>
          task && (
            <>
              <Card
                title={at === undefined ? "State" : `State at revision ${at}`}
                actions={task.kind !== "REAL" && <Badge of={task.kind} />}
              >
                <div className="stack">
                  {task.error && <p className="notice bad">{task.error}</p>}
                  <Value of={task.stateBar ?? ERASED} />
                  <Facts
                    of={{
                      Version: <code>{task.agentVersion.slice(0, 12)}</code>,
                      Trigger: task.trigger && <Link href={`/triggers?name=${task.trigger}`}>{task.trigger}</Link>,
                      Parent: task.parent && <TaskLink id={task.parent.id} />,
                      "Fork of": task.fork && (
                        <>
                          <TaskLink id={task.fork.parentId} at={task.fork.revision} />, {task.fork.tools.toLowerCase()}.{" "}
                          <Link href={`/compare?a=${task.fork.parentId}&b=${id}`}>Compare with it</Link>
                        </>
                      ),
                    }}
                  />
                </div>
              </Card>
              {task.stateBar?.includes("\nWorkspace: ") && <LeftOutFiles id={id} at={at} />}
              {task.state.plan.length > 0 && (
                <Card title="Plan">
                  <ul className="rows">
                    {task.state.plan.map((step) => (
                      <li key={step.id}>
                        <span>{step.title}</span>
                        <Badge of={step.status} />
                      </li>
                    ))}
                  </ul>
                </Card>
              )}
              <Card title="Budget">
                <Spending task={task} />
              </Card>
              {task.children.totalCount > 0 && (
                <Card title={`Children (${task.children.totalCount})`}>
                  <ul className="rows">
                    {task.children.nodes.map((child) => (
                      <li key={child.id}>
                        <TaskLink id={child.id}>{child.agent}</TaskLink>
                        <TaskStatus task={child} />
                      </li>
                    ))}
                  </ul>
                  <Pager page={task.children} param="children" />
                </Card>
              )}
            </>
          )
        }
      </Loaded>
      {forks.length > 0 && (
        <Card title={totalCount > forks.length ? `Forks: the latest ${forks.length} of ${totalCount}` : "Forks"}>
          <ul className="rows">
            {forks.map((fork) => (
              <li key={fork.id}>
                <TaskLink id={fork.id} />
                <Link href={`/compare?a=${id}&b=${fork.id}`}>Compare</Link>
                <TaskStatus task={fork} />
              </li>
            ))}
          </ul>
        </Card>
      )}
      <Checkpoints id={id} />
      {may("audit") && <Verify id={id} />}
    </div>
  );
}

/** Asking reads the task's snapshots, so it is done only when the state bar says that they leave something out. */
function LeftOutFiles({ id, at }: { id: string; at: number | undefined }) {
  const [{ files: after }] = useUrlState();
  const workspace = useQuery(LeftOutFilesDocument, { id, at, after }, { keep: true }).data?.task?.workspace;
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
      <Pager page={workspace.leftOut} param="files" />
    </Card>
  );
}

function Checkpoints({ id }: { id: string }) {
  const [{ marks }] = useUrlState();
  const [isOpen, setOpen] = useState(Boolean(marks));
  // Finding them reads the whole stream, so they are asked for only when they are looked at.
  const page = useQuery(CheckpointsDocument, isOpen ? { id, after: marks } : null).data?.task?.checkpoints;
  return (
    <details className="card" open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>Checkpoints</summary>
      {page?.nodes.length === 0 && <Empty>There is none yet.</Empty>}
      <ul className="rows">
        {page?.nodes.map(({ revision, label }) => (
          <li key={`${revision} ${label}`}>
            <TaskLink id={id} at={revision}>
              {label}
            </TaskLink>
            <span className="muted">{revision}</span>
          </li>
        ))}
      </ul>
      {page && <Pager page={page} param="marks" />}
    </details>
  );
}

export function Spending({ task: { usage, budget } }: { task: SpendingFragment }) {
  const measures = [
    ["Steps", usage.steps, budget.steps, count],
    [usage.estimated ? "Tokens, estimated" : "Tokens", usage.totalTokens, budget.tokens, count],
    ["Cost", usage.costUsd, budget.usd, usd],
    ["Seconds", usage.seconds, budget.seconds, count],
  ] as const;
  return (
    <ul className="rows">
      {measures.map(([name, used, limit, show]) => (
        <li key={name}>
          <span>{name}</span>
          {limit !== null && <progress aria-label={name} value={used ?? 0} max={limit} />}
          <span>
            {used === null ? "–" : show(used)}
            {limit !== null && ` of ${show(limit)}`}
          </span>
        </li>
      ))}
    </ul>
  );
}
