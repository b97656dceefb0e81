import { useLocation } from "wouter";
import { usePermissions } from "../api/hooks.ts";
import { request } from "../api/http.ts";
import type { ForkTools } from "../api/operations.ts";
import {
  CancelDocument,
  CloseDocument,
  EraseTaskDocument,
  ForkDocument,
  PauseDocument,
  ResumeDocument,
} from "../api/operations.ts";
import { ActionButton, DialogButton } from "../components/buttons.tsx";
import type { Submit } from "../components/forms.tsx";
import { Field, Select, TextArea } from "../components/forms.tsx";
import type { ShownTask } from "./task.tsx";
import { hasEnded } from "./task.tsx";

export function Controls({ task, at }: { task: ShownTask; at: number | undefined }) {
  const may = usePermissions();
  const { id, status } = task;
  const isOpen = !hasEnded(task);
  return (
    <>
      {isOpen &&
        may("steer") &&
        (status === "PAUSED" ? (
          <ActionButton action={() => request(ResumeDocument, { id })}>Resume</ActionButton>
        ) : (
          <ActionButton action={() => request(PauseDocument, { id })}>Pause</ActionButton>
        ))}
      {isOpen && task.conversation && may("steer") && (
        <ActionButton action={() => request(CloseDocument, { id })}>Close</ActionButton>
      )}
      {isOpen && may("converse") && (
        <DialogButton
          label="Cancel"
          title="Cancel this task"
          submit="Cancel the task"
          danger
          action={({ reason }) => request(CancelDocument, { id, reason })}
        >
          <p>Calls in flight are aborted. What has been done is not undone.</p>
          <Field label="Reason (optional)" name="reason" />
        </DialogButton>
      )}
      {may("steer") && <ForkButton id={id} at={at ?? 0} />}
      {may("administer") && task.subject === null && task.goal !== null && <EraseButton id={id} />}
    </>
  );
}

function EraseButton({ id }: { id: string }) {
  return (
    <DialogButton
      label="Erase"
      title="Erase this task"
      submit="Erase for good"
      danger
      action={() => request(EraseTaskDocument, { id })}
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
  const fork: Submit = async ({ revision, tools, ...changes }, idempotencyKey) => {
    const input = { ...changes, taskId: id, atRevision: Number(revision), tools: tools as ForkTools, idempotencyKey };
    navigate(`/tasks/${(await request(ForkDocument, { input })).forkTask.id}`);
  };
  return (
    <DialogButton label="Fork" title="Fork this task" action={fork}>
      <Field label="From revision" name="revision" type="number" min={0} defaultValue={at} required />
      <Select label="Tools" name="tools" options={MODES} />
      <TextArea label="Other instructions (optional)" name="instructions" />
      <Field label="Another model (optional)" name="model" />
      <Field label="Another goal or message at that revision (optional)" name="message" />
    </DialogButton>
  );
}
