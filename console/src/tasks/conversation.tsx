import { useState } from "react";
import { usePermissions, useQuery } from "../api/hooks.ts";
import { request } from "../api/http.ts";
import { useSubscription } from "../api/live.ts";
import { DeltasDocument, MessagesDocument, SendDocument } from "../api/operations.ts";
import { ERASED, humanize } from "../components/format.ts";
import { Form, TextArea } from "../components/forms.tsx";
import { Card } from "../components/page.tsx";
import { Value } from "../components/values.tsx";
import type { ShownTask } from "./task.tsx";
import { hasEnded } from "./task.tsx";

/** The messages among the last one or two spans are shown, so a long task is not read whole. */
const SPAN_EVENTS = 200;

export function Conversation({ task }: { task: ShownTask }) {
  const { id, status, question, result } = task;
  const may = usePermissions();
  const [pinned, pin] = useState<number>();
  const from = pinned ?? Math.max(0, Math.floor(task.revision / SPAN_EVENTS - 1) * SPAN_EVENTS);
  const messages = useQuery(MessagesDocument, { id, after: from - 1 }, { keep: true }).data?.task?.messages;
  const paging =
    from > 0 || pinned !== undefined ? (
      <>
        <button type="button" disabled={from === 0} onClick={() => pin(Math.max(0, from - 5 * SPAN_EVENTS))}>
          Earlier
        </button>
        <button type="button" disabled={pinned === undefined} onClick={() => pin(undefined)}>
          Latest
        </button>
      </>
    ) : null;
  const [draft, setDraft] = useState({ revision: -1, text: "" });
  useSubscription(DeltasDocument, { id }, ({ tokenDeltas: { revision, text } }) =>
    setDraft((before) => ({ revision, text: before.revision === revision ? before.text + text : text })),
  );
  const isWriting =
    status === "RUNNING" &&
    draft.text !== "" &&
    !messages?.nodes.some(({ role, revision }) => role === "AGENT" && revision > draft.revision);
  return (
    <Card title="Messages" actions={paging}>
      <div className="stack">
        {messages?.nodes.map(({ revision, role, text }) => (
          <div key={revision} className="message">
            <h3>{humanize(role)}</h3>
            <Value of={text ?? ERASED} />
          </div>
        ))}
        {messages?.pageInfo.hasNextPage && (
          <button type="button" onClick={() => pin((messages.nodes.at(-1)?.revision ?? from) + 1)}>
            Later messages
          </button>
        )}
        {isWriting && (
          <div className="message">
            <h3>Being written</h3>
            <pre>{draft.text}</pre>
          </div>
        )}
        {result !== null && (
          <div className="message">
            <h3>Result</h3>
            <Value of={result} />
          </div>
        )}
        {question && <p className="notice warn">Waiting for an answer: {question}</p>}
        {!hasEnded(task) && may("converse") && <SendForm id={id} question={task.questionRevision} label="Message" />}
      </div>
    </Card>
  );
}

export function SendForm({ id, question, label }: { id: string; question: number | null; label: string }) {
  // The page is live, so an answer goes to the question that was shown when its first letter was typed.
  const [begun, begin] = useState<{ question: number | null }>();
  const send = (text: string, key: string) =>
    request(SendDocument, { id, text, key, question: begun ? begun.question : question }).then(() => begin(undefined));
  return (
    <Form submit="Send" action={({ text = "" }, key) => send(text, key)}>
      <TextArea
        label={label}
        name="text"
        rows={2}
        required
        onChange={({ target }) => begin(target.value ? (begun ?? { question }) : undefined)}
      />
    </Form>
  );
}
