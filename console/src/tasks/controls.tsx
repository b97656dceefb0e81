import { useLocation } from "wouter";
import { ActionButton, DialogButton } from "../actions/buttons.tsx";
import type { Submit } from "../actions/form.tsx";
import { usePermissions, useQuery } from "../api/hooks.ts";
import { request } from "../api/http.ts";
import type { ForkTools, TaskQuery } from "../api/operations.ts";
import {
  CancelDocument,
  CloseDocument,
  ErasableDocument,
  EraseTaskDocument,
  ForkDocument,
  PauseDocument,
  RetryDocument,
} from "../api/operations.ts";
import { Field, Select, TextArea } from "../components/fields.tsx";
import { TaskLink } from "../components/values.tsx";
import { showReceipt } from "../subjects/receipt.ts";

type Task = NonNullable<TaskQuery["task"]>;

/** A past revision can only be forked. Resume is on the card of a paused task, and never where Pause was. */
export function Controls({ task, at }: { task: Task; at: number | undefined }) {
  const { id, actions, status } = task;
  const fork = actions.includes("FORK") && <ForkButton id={id} at={at ?? 0} />;
  if (at !== undefined) return fork;
  return (
    <>
      {(actions.includes("PAUSE") || (status === "PAUSED" && actions.includes("RESUME"))) && (
        <ActionButton
          id={`pause ${id}`}
          label="Pause"
          disabled={status === "PAUSED"}
          action={() => request(PauseDocument, { id }).then(() => "The task was paused. Calls in flight will finish.")}
        />
      )}
      {actions.includes("CLOSE") && (
        <DialogButton
          id={`close ${id}`}
          label="Close"
          title="Close this conversation"
          submit="Close for good"
          danger
          action={() => request(CloseDocument, { id }).then(() => "The conversation was closed.")}
        >
          <p>The task completes after any reply that it still owes, and takes no more messages after that.</p>
        </DialogButton>
      )}
      {actions.includes("CANCEL") && (
        <DialogButton
          id={`cancel ${id}`}
          label="Cancel"
          title="Cancel this task"
          submit="Cancel the task"
          danger
          action={({ reason }) => request(CancelDocument, { id, reason }).then(() => "The task was cancelled.")}
        >
          <p>Calls in flight are aborted, and its children are cancelled. What has been done is not undone.</p>
          <Field label="Reason (optional)" name="reason" />
        </DialogButton>
      )}
      {actions.includes("RETRY") && <RetryButton id={id} />}
      {task.retriedAs && <TaskLink id={task.retriedAs}>Go to its retry</TaskLink>}
      {fork}
      <EraseButton task={task} />
    </>
  );
}

function RetryButton({ id }: { id: string }) {
  const [, navigate] = useLocation();
  const retry = async () => {
    navigate(`/tasks/${(await request(RetryDocument, { id })).retryTask.id}`);
    return "The task was retried.";
  };
  return (
    <DialogButton id={`retry ${id}`} label="Retry" title="Retry this task" action={retry}>
      <p>It goes on from its last checkpoint as a new task, whose tools really run. A task is retried only once.</p>
    </DialogButton>
  );
}

function EraseButton({ task: { id, goal, subject } }: { task: Task }) {
  const mayErase = usePermissions()("administer") && subject === null && goal !== null;
  if (!useQuery(ErasableDocument, mayErase ? { id } : null, { fixed: true }).data?.task?.erasable) return null;
  return (
    <DialogButton
      id={`erase ${id}`}
      label="Erase"
      title="Erase this task"
      submit="Erase for good"
      danger
      action={() => request(EraseTaskDocument, { id }).then(showReceipt)}
    >
      <p>
        Its text is destroyed, with that of its children, forks, follow-ups and memories. Those that are open are
        cancelled. This cannot be undone.
      </p>
    </DialogButton>
  );
}

const MODES: Record<ForkTools, string> = {
  RECORDED: "Recorded: stop at a call that this task never made",
  SIMULATED: "Simulated: run reads, and pretend the rest",
  LIVE: "Live: really run tools, under fresh approvals",
};

function ForkButton({ id, at }: { id: string; at: number }) {
  const [, navigate] = useLocation();
  const fork: Submit = async ({ revision, tools, ...changes }, { key }) => {
    const input = {
      ...changes,
      taskId: id,
      atRevision: Number(revision),
      tools: tools as ForkTools,
      idempotencyKey: key(),
    };
    navigate(`/tasks/${(await request(ForkDocument, { input })).forkTask.id}`);
    return "The task was forked.";
  };
  return (
    <DialogButton id={`fork ${id} ${at}`} label="Fork" title="Fork this task" action={fork}>
      <Field label="From revision" name="revision" type="number" min={0} defaultValue={at} required />
      <Select label="Tools" name="tools" options={MODES} />
      <TextArea label="Other instructions (optional)" name="instructions" />
      <Field label="Another model (optional)" name="model" />
      <Field label="Another goal or message at that revision (optional)" name="message" />
    </DialogButton>
  );
}
