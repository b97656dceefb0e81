import { createClient, type Message, type PendingApproval } from "perdure/client";
import { useTask, useTasks } from "perdure/react";
import { type FormEvent, useState } from "react";
import { createRoot } from "react-dom/client";
import type config from "./perdure.config.ts";

const client = createClient<typeof config>({
  url: "/perdure",
  token: () => fetch("/token").then((response) => response.text()),
});

function Chat() {
  // The address holds the task's id, and that is all that a reload needs.
  const [id, setId] = useState(location.hash.slice(1));
  const { task, messages, draft, connected, error } = useTask(client, id);
  const { tasks } = useTasks(client, { agent: "support" }, { first: 10 });
  const [problem, setProblem] = useState("");
  const [isSending, setSending] = useState(false);
  const report = (failure: Error) => setProblem(failure.message);

  function open(next: string) {
    history.replaceState(null, "", `#${next}`);
    setId(next);
  }

  async function send(form: HTMLFormElement) {
    const fields = new FormData(form);
    const [text, file] = [String(fields.get("text")), fields.get("file") as File];
    const attachments = file.name ? [await client.upload(file)] : [];
    if (id) await client.send(id, text, { attachments });
    else open((await client.start({ agent: "support", goal: text, attachments, conversation: true })).id);
    form.reset();
  }

  function submit(event: FormEvent<HTMLFormElement>) {
    event.preventDefault();
    setProblem("");
    setSending(true);
    void send(event.currentTarget)
      .catch(report)
      .finally(() => setSending(false));
  }

  return (
    <>
      <nav aria-label="Chats">
        <button type="button" onClick={() => open("")}>
          New chat
        </button>
        {tasks.map((each) => (
          <button key={each.id} type="button" aria-current={each.id === id} onClick={() => open(each.id)}>
            {each.goal || "A file"}
          </button>
        ))}
      </nav>
      <main>
        <h1>Support</h1>
        <section aria-label="Messages">
          {messages.map((message) => (
            <Said key={message.revision} message={message} />
          ))}
          {draft && <p className="agent draft">{draft}</p>}
          {task?.pendingApprovals.map((call) => (
            <Approval key={call.id} call={call} onError={report} />
          ))}
        </section>
        <p role="status">
          {error?.message ||
            problem ||
            (!connected && "Reconnecting…") ||
            (task?.status === "PAUSED" && "This chat is paused.")}
        </p>
        <form onSubmit={submit}>
          <input name="text" aria-label="Message" placeholder="Ask about an order" autoComplete="off" />
          <input name="file" aria-label="Attachment" type="file" />
          <button type="submit" disabled={isSending}>
            Send
          </button>
        </form>
      </main>
    </>
  );
}

function Said({ message: { role, text, attachments } }: { message: Message }) {
  return (
    <p className={role.toLowerCase()}>
      {text}
      {attachments.map(({ id, name }) => (
        <small key={id}>Attached: {name}</small>
      ))}
    </p>
  );
}

function Approval({ call, onError }: { call: PendingApproval; onError(error: Error): void }) {
  return (
    <fieldset>
      <legend>Allow {call.tool}?</legend>
      <code>{JSON.stringify(call.arguments)}</code> {call.caution}
      <button type="button" onClick={() => client.approve(call).catch(onError)}>
        Approve
      </button>
      <button type="button" onClick={() => client.deny(call).catch(onError)}>
        Deny
      </button>
    </fieldset>
  );
}

createRoot(document.body.appendChild(document.createElement("div"))).render(<Chat />);
