import { useEffect } from "react";
import { useParams } from "wouter";
import { usePermissions, useQuery, useUrlState } from "../api/hooks.ts";
import { dropFixedQueries } from "../api/live.ts";
import type { TaskQuery } from "../api/operations.ts";
import { TaskAroundDocument, TaskDetailDocument, TaskDocument } from "../api/operations.ts";
import { ERASED } from "../components/format.ts";
import { Empty, Loaded, Page } from "../components/page.tsx";
import { TaskStatus, Time } from "../components/values.tsx";
import { BudgetDecision, CallDecision } from "../inbox/decisions.tsx";
import { Controls } from "./controls.tsx";
import { Conversation } from "./conversation.tsx";
import { EventAt } from "./event.tsx";
import { TaskState } from "./state.tsx";
import { Timeline } from "./timeline.tsx";

export type ShownTask = NonNullable<TaskQuery["task"]>;

export const hasEnded = ({ status }: ShownTask): boolean => ["COMPLETED", "FAILED", "CANCELLED"].includes(status);

export function TaskView() {
  const { id = "" } = useParams();
  return (
    <Loaded query={useQuery(TaskDocument, { id })}>
      {({ task }) =>
        task ? (
          <Shown task={task} />
        ) : (
          <Page title="Not found">
            <Empty>There is no task {id}.</Empty>
          </Page>
        )
      }
    </Loaded>
  );
}

function Shown({ task }: { task: ShownTask }) {
  const may = usePermissions();
  const [address, change] = useUrlState();
  const at = /^\d+$/.test(address.at ?? "") ? Math.min(Number(address.at), task.revision) : undefined;
  const isErased = task.goal === null;
  useEffect(() => {
    if (isErased) void dropFixedQueries();
  }, [isErased]);
  const select = (revision: number | undefined) => change({ at: revision?.toString() }, { replace: true });
  const [title = ERASED] = task.goal?.match(/.{1,200}/u) ?? [];
  const about = (
    <>
      <TaskStatus task={task} />
      <span>{task.agent}</span>
      {task.subject && <span>Subject {task.subject}</span>}
      <Time at={task.createdAt} />
      <code>{task.id}</code>
    </>
  );
  return (
    <Page title={title} about={about} actions={<Controls task={task} at={at} />}>
      {may("inspect") ? (
        <>
          <Decisions task={task} />
          <div className="split" key={String(task.goal === null)}>
            <div className="stack">
              <Timeline task={task} at={at} onSelect={select} />
              {at !== undefined && <EventAt id={task.id} revision={at} />}
              <Conversation task={task} />
            </div>
            <TaskState id={task.id} at={at} />
          </div>
        </>
      ) : (
        <Conversation task={task} />
      )}
    </Page>
  );
}

function Decisions({ task: { id, waitingFor } }: { task: ShownTask }) {
  const { nodes: calls = [], totalCount = 0 } = useQuery(TaskAroundDocument, { id }).data?.open ?? {};
  const spent = useQuery(TaskDetailDocument, waitingFor.includes("BUDGET") ? { id } : null).data?.task;
  return (
    <>
      {calls.map((call) => (
        <CallDecision key={`${call.id} ${call.version}`} call={call} />
      ))}
      {totalCount > calls.length && (
        <p className="muted">{totalCount - calls.length} more follow as these are decided.</p>
      )}
      {spent && <BudgetDecision task={spent} />}
    </>
  );
}
