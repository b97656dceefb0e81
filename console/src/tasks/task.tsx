import type { ReactNode } from "react";
import { useParams } from "wouter";
import { usePermissions, useQuery, useShowsAllTenants, useUrlState } from "../api/hooks.ts";
import {
  DamageDocument,
  type HeadingFragment,
  TaskAtDocument,
  TaskDocument,
  type TaskKind,
  type TaskQuery,
  TaskWaitingDocument,
} from "../api/operations.ts";
import { Evidence } from "../audit/evidence.tsx";
import { count, goalText } from "../components/format.ts";
import { BadAddress, Loaded, NotFound, Notice, Page } from "../components/page.tsx";
import { Badge, SubjectLink, TaskStatus, Time } from "../components/values.tsx";
import { CredentialRequests } from "../credentials/requests.tsx";
import { OutdatedCard } from "../deploys/outdated.tsx";
import { OpenCalls } from "../inbox/inbox.tsx";
import { BudgetCard, PausedCard } from "../inbox/task-cards.tsx";
import { Confirmations } from "../own-data/confirmations.tsx";
import { Composer } from "./composer.tsx";
import { Controls } from "./controls.tsx";
import { Conversation } from "./conversation.tsx";
import { History } from "./history.tsx";
import { Checkpoints, Relatives } from "./relatives.tsx";
import { TaskState } from "./state.tsx";

type Task = NonNullable<TaskQuery["task"]>;

export function TaskView() {
  const { id = "" } = useParams();
  const may = usePermissions();
  const query = useQuery(TaskDocument, { id });
  const damaged = useQuery(DamageDocument, may("inspect") ? { id } : null).data?.damagedStreams.nodes[0];
  const task = query.data?.task;
  if (damaged) return <Damaged id={id} {...damaged} />;
  if (task === null) return <NotFound>There is no task {id}.</NotFound>;
  if (!task)
    return (
      <Page title="Task">
        <Loaded query={query}>{() => null}</Loaded>
      </Page>
    );
  // Whatever was loaded before an erasure goes with it.
  return (
    <Loaded query={query}>
      {() =>
        may("inspect") ? (
          <Inspected key={String(task.goal === null)} task={task} />
        ) : (
          <TaskPage shown={task} actions={<Controls task={task} at={undefined} />}>
            <Confirmations taskId={task.id} />
            {task.waitingFor.length > 0 && <CredentialRequests id={task.id} />}
            <Conversation task={task} />
          </TaskPage>
        )
      }
    </Loaded>
  );
}

function TaskPage({
  shown,
  actions,
  children,
}: {
  shown: HeadingFragment & { kind?: TaskKind };
  actions: ReactNode;
  children: ReactNode;
}) {
  const [title = ""] = goalText(shown.goal).match(/.{1,200}/u) ?? [];
  const showsTenants = useShowsAllTenants();
  const about = (
    <>
      <TaskStatus task={shown} />
      {shown.archived && <Badge of="ARCHIVED" />}
      <span>{shown.agent}</span>
      {showsTenants && shown.tenant && <span>Tenant {shown.tenant}</span>}
      {shown.subject && (
        <span>
          Subject <SubjectLink name={shown.subject} tenant={shown.tenant} />
        </span>
      )}
      <Time at={shown.createdAt} />
      <code>{shown.id}</code>
    </>
  );
  return (
    <Page title={title} about={about} actions={actions}>
      {children}
    </Page>
  );
}

/** The revision that the address names, if any, or why it names none of this task's. */
function useRevision(last: number): { at?: number; problem?: string } {
  const [{ at }] = useUrlState();
  if (!at) return {};
  return /^\d+$/.test(at) && Number(at) <= last
    ? { at: Number(at) }
    : { problem: `The task has the revisions 0 to ${count(last)}.` };
}

/** With a revision in the address, all of the page is as it was then, and nothing can be decided on it. */
function Inspected({ task }: { task: Task }) {
  const { id, revision: last } = task;
  const may = usePermissions();
  const { at, problem } = useRevision(last);
  const isNow = at === undefined;
  const query = useQuery(TaskAtDocument, { id, at }, { keep: true, fixed: !isNow });
  return (
    <TaskPage shown={query.data?.task ?? task} actions={<Controls task={task} at={at} />}>
      {problem ? (
        <BadAddress problem={problem} />
      ) : (
        <>
          {isNow && <Waits task={task} />}
          {isNow && <OutdatedCard id={id} agent={task.agent} />}
          <div className="split" aria-busy={query.isBehind}>
            <History id={id} at={at} last={last} shown={query.data?.task}>
              {isNow && <Composer task={task} />}
            </History>
            <div className="stack">
              <Loaded query={query}>{(data) => data.task && <TaskState task={data.task} at={at} />}</Loaded>
              {isNow && <Relatives id={id} />}
              <Checkpoints id={id} />
              {may("audit") && <Evidence id={id} />}
            </div>
          </div>
        </>
      )}
    </TaskPage>
  );
}

function Waits({ task: { id, status, waitingFor } }: { task: Task }) {
  const [isPaused, isSpent] = [status === "PAUSED", waitingFor.includes("BUDGET")];
  const task = useQuery(TaskWaitingDocument, isPaused || isSpent ? { id } : null).data?.task;
  return (
    <>
      {task && isPaused && <PausedCard task={task} title="Paused" />}
      <OpenCalls task={id} />
      <CredentialRequests id={id} />
      {task && isSpent && <BudgetCard task={task} />}
    </>
  );
}

/** What came before the damage can still be read. */
function Damaged({ id, revision, problem }: { id: string; revision: number; problem: string }) {
  const may = usePermissions();
  const last = revision - 1;
  const { at = last } = useRevision(last);
  const query = useQuery(TaskAtDocument, last < 0 ? null : { id, at }, { keep: true, fixed: true });
  return (
    <Page title="This task is damaged" about={<code>{id}</code>}>
      <Notice tone="bad">
        At revision {revision}, {problem}. The task does not run, and lists leave it out, until it is repaired and the
        read models are rebuilt.
        {last >= 0 && " What came before is shown below."}
      </Notice>
      {may("audit") && <Evidence id={id} isDamaged />}
      {last >= 0 && (
        <div className="split" aria-busy={query.isBehind}>
          <History id={id} at={at} last={last} shown={query.data?.task} endsEarly />
          <div className="stack">
            <Loaded query={query}>{({ task }) => task && <TaskState task={task} at={at} />}</Loaded>
          </div>
        </div>
      )}
    </Page>
  );
}
