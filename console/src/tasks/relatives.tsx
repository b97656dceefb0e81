import { useState } from "react";
import { Link } from "wouter";
import { addressOf, useQuery } from "../api/hooks.ts";
import { CheckpointsDocument, ChildrenDocument, ForksDocument } from "../api/operations.ts";
import { Card, Empty, Loaded } from "../components/page.tsx";
import { Pager, usePaging } from "../components/paging.tsx";
import { TaskLink, TaskStatus } from "../components/values.tsx";

/** The task's children and forks, as they are now. */
export function Relatives({ id }: { id: string }) {
  const [childPaging, forkPaging] = [usePaging("children"), usePaging("forks")];
  const children = useQuery(ChildrenDocument, { id, ...childPaging.cursors }).data?.task?.children;
  const forks = useQuery(ForksDocument, { id, ...forkPaging.cursors }).data?.tasks;
  return (
    <>
      {children && children.totalCount > 0 && (
        <Card title="Children">
          <ul className="rows">
            {children.nodes.map((child) => (
              <li key={child.id}>
                <TaskLink id={child.id}>{child.agent}</TaskLink>
                <TaskStatus task={child} />
              </li>
            ))}
          </ul>
          <Pager page={children} paging={childPaging} />
        </Card>
      )}
      {forks && forks.totalCount > 0 && (
        <Card title="Forks">
          <ul className="rows wrapping">
            {forks.nodes.map((fork) => (
              <li key={fork.id}>
                <TaskLink id={fork.id} />
                {fork.goal !== null && <Link href={addressOf("/compare", { a: id, b: fork.id })}>Compare</Link>}
                <TaskStatus task={fork} />
              </li>
            ))}
          </ul>
          <Pager page={forks} paging={forkPaging} />
        </Card>
      )}
    </>
  );
}

export function Checkpoints({ id }: { id: string }) {
  const paging = usePaging("checkpoints");
  const [isOpen, setOpen] = useState(Boolean(paging.cursors.after ?? paging.cursors.before));
  // Finding them reads the stream from its start, so they are asked for only when they are looked at.
  const query = useQuery(CheckpointsDocument, isOpen ? { id, ...paging.cursors } : null);
  return (
    <details className="card" open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>Checkpoints</summary>
      {isOpen && (
        <Loaded query={query}>
          {({ task }) =>
            task && (
              <>
                {task.checkpoints.nodes.length === 0 && <Empty>There is none yet.</Empty>}
                <ul className="rows">
                  {task.checkpoints.nodes.map(({ revision, label }) => (
                    <li key={`${revision} ${label}`}>
                      <TaskLink id={id} at={revision}>
                        {label}
                      </TaskLink>
                      <span className="muted">{revision}</span>
                    </li>
                  ))}
                </ul>
                <Pager page={task.checkpoints} paging={paging} />
              </>
            )
          }
        </Loaded>
      )}
    </details>
  );
}
