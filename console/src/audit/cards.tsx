import { useState } from "react";
import { mutate } from "swr";
import { usePermissions } from "../api/hooks.ts";
import { download, request } from "../api/http.ts";
import type { EraseMutation, VerifiedFragment } from "../api/operations.ts";
import { CallerDocument, EraseDocument, VerifyLogDocument, VerifyTaskDocument } from "../api/operations.ts";
import { ActionButton, DialogButton } from "../components/buttons.tsx";
import { count, counted } from "../components/format.ts";
import type { Submit } from "../components/forms.tsx";
import { Field } from "../components/forms.tsx";
import { Card } from "../components/page.tsx";

export function Verify({ id }: { id?: string }) {
  const [verified, setVerified] = useState<VerifiedFragment>();
  const verify = async (deep: boolean) => {
    setVerified(undefined);
    setVerified((await (id ? request(VerifyTaskDocument, { id }) : request(VerifyLogDocument, { deep }))).verified);
  };
  return (
    <Card title={id ? "Evidence" : "Verify the log"}>
      <div className="stack">
        <p className="muted">Checks each hash and each signed seal, in the log itself.</p>
        <div className="actions">
          <ActionButton action={() => verify(false)}>Verify</ActionButton>
          {id ? (
            <>
              <ActionButton action={() => download({ what: "report", task: id })}>Export a report</ActionButton>
              <ActionButton action={() => download({ what: "bundle", task: id })}>Export a bundle</ActionButton>
            </>
          ) : (
            <ActionButton action={() => verify(true)}>Verify with read models</ActionButton>
          )}
        </div>
        {verified && (
          <div role="status" className={`notice ${verified.ok ? "good" : "bad"}`}>
            {verified.ok ? "Intact" : "Not intact"}: {counted(verified.events, "event")} checked,{" "}
            {count(verified.unsealedEvents)} not sealed yet.
            {verified.problems.map(({ stream, revision, message }) => (
              <p key={`${stream} ${message}`}>
                {stream}, revision {revision}: {message}
              </p>
            ))}
            {verified.mayHaveMore && <p>Only the first {verified.problems.length} problems are listed.</p>}
          </div>
        )}
      </div>
    </Card>
  );
}

export function Subject() {
  const may = usePermissions();
  const [receipt, setReceipt] = useState<EraseMutation["eraseSubject"]>();
  const erase: Submit = async ({ subject = "", again }) => {
    if (again !== subject) throw new Error("The two names differ.");
    setReceipt((await request(EraseDocument, { subject })).eraseSubject);
    // Nothing of the subject stays in this page's cache.
    await mutate((key) => !Array.isArray(key) || key[1] !== String(CallerDocument), undefined);
  };
  const field = <Field label="Subject's name" name="subject" required />;
  return (
    <Card title="A subject's data">
      <div className="stack">
        <p className="muted">All that is held about one end user.</p>
        <div className="actions">
          <DialogButton
            label="Export a subject"
            submit="Export"
            action={({ subject }) => download({ what: "subject", subject })}
          >
            {field}
          </DialogButton>
          {may("administer") && (
            <DialogButton label="Erase a subject" submit="Erase for good" danger action={erase}>
              <p>Its open tasks are cancelled, and its text and memories are destroyed. This cannot be undone.</p>
              {field}
              <Field label="The name again" name="again" autoComplete="off" required />
            </DialogButton>
          )}
        </div>
        {receipt && (
          <p role="status" className="notice good">
            {receipt.completedAt
              ? `Erased, with ${counted(receipt.tasks, "task")}. Memories: ${receipt.memories}.`
              : "The erasure is still going on."}{" "}
            Receipt <code>{receipt.id}</code>
          </p>
        )}
      </div>
    </Card>
  );
}
