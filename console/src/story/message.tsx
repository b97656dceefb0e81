import { useState } from "react";
import { useSubscription } from "../api/live.ts";
import { type AttachmentFragment, DeltasDocument, type MessageRole } from "../api/operations.ts";
import { Attachments } from "../attachments/attachments.tsx";
import { ERASED, visible } from "../components/format.ts";
import { Markdown } from "../components/markdown.tsx";
import { Fields, Time, Value } from "../components/values.tsx";

export function Message({
  role,
  caption,
  text,
  at,
  attachments = [],
  transcript,
}: {
  role: MessageRole;
  caption: string;
  text: string | null;
  at?: string;
  attachments?: AttachmentFragment[];
  transcript?: string | null;
}) {
  const [isRaw, setRaw] = useState(false);
  return (
    <div className={role === "USER" ? "message user" : "message"}>
      <p className="label">
        <span>{caption}</span>
        {text && /[*_#`|~[\\]|^\s*(\d+[.)]|[>+-]) /m.test(text) && (
          <button type="button" className="link" aria-pressed={isRaw} onClick={() => setRaw(!isRaw)}>
            As written
          </button>
        )}
        {at && <Time at={at} />}
      </p>
      {isRaw ? <Value of={text} /> : <Markdown text={text ?? (attachments.length > 0 ? "" : ERASED)} />}
      <Attachments of={attachments} />
      {transcript && <p className="written">“{visible(transcript)}”</p>}
    </div>
  );
}

/** The reply that a streaming model is writing. `repliedAt` is the revision of the last outcome of a request that is shown. */
export function BeingWritten({ task, repliedAt = -1 }: { task: { id: string; status: string }; repliedAt?: number }) {
  const [draft, setDraft] = useState({ revision: -1, text: "" });
  useSubscription(DeltasDocument, { id: task.id }, ({ tokenDeltas: { revision, offset, text } }) =>
    setDraft((before) => ({ revision, text: before.text.slice(0, offset) + text })),
  );
  if (task.status !== "RUNNING" || draft.text === "" || repliedAt > draft.revision) return null;
  return (
    <div className="message">
      <p className="label">Being written</p>
      <p className="written">{draft.text}</p>
    </div>
  );
}

export const TaskResult = ({ of }: { of: unknown }) =>
  of !== null && (
    <div className="message">
      <p className="label">Result</p>
      <Fields of={of} />
    </div>
  );
