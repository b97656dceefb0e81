import { useState } from "react";
import { asText, humanize } from "./format.ts";
import { Empty } from "./page.tsx";
import { Value } from "./values.tsx";

interface ChatMessage {
  role: string;
  content?: unknown;
  tool_calls?: { function: { name: string; arguments: string } }[];
}

const LAST_MESSAGES = 6;

/** A chat-completions request, to read or exactly as it was sent. */
export function ModelRequest({ of }: { of: unknown }) {
  const [view, setView] = useState<"last" | "all" | "json">("last");
  if (!of) return <Empty>The request has been erased.</Empty>;
  const messages = [...(of as { messages: ChatMessage[] }).messages.entries()];
  const shown = view === "last" ? messages.slice(-LAST_MESSAGES) : messages;
  return (
    <div className="stack">
      <div className="actions">
        <button type="button" aria-pressed={view === "json"} onClick={() => setView(view === "json" ? "last" : "json")}>
          Exact JSON
        </button>
        {shown.length < messages.length && (
          <button type="button" onClick={() => setView("all")}>
            Show all {messages.length} messages
          </button>
        )}
      </div>
      {view === "json" ? (
        <Value of={of} shown={100_000} />
      ) : (
        shown.map(([index, { role, content, tool_calls: calls = [] }]) => (
          <div key={index}>
            <p className="label">{humanize(role)}</p>
            <Value
              shown={1200}
              of={[
                content && asText(content),
                ...calls.map((call) => `${call.function.name} ${call.function.arguments}`),
              ]
                .filter(Boolean)
                .join("\n")}
            />
          </div>
        ))
      )}
    </div>
  );
}
