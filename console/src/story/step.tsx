import { useQuery } from "../api/hooks.ts";
import { StepDetailDocument } from "../api/operations.ts";
import { Attachments } from "../attachments/attachments.tsx";
import { CallBadges, CallChanges, CallLink } from "../calls/call.tsx";
import { counted, ERASED } from "../components/format.ts";
import { Markdown } from "../components/markdown.tsx";
import { Loaded } from "../components/page.tsx";
import { Facts, Fields, TaskLink, Time, Value } from "../components/values.tsx";
import { type Entry, toneOf } from "./entries.ts";

type CallData = { call: string; attempt?: number; approval?: unknown };

/** What the call's status says already. */
function isRoutine({ type, data }: { type: string; data: unknown }): boolean {
  const { attempt, approval } = data as CallData;
  return type === "ToolCallAssessed" ? !approval : /^ToolCall(Started|Succeeded)$/.test(type) && attempt === 1;
}

/** An opened step: its reasoning, and for each call its arguments, what was decided, and its result. */
export function StepDetail({ id, at, entry }: { id: string; at: number | undefined; entry: Entry }) {
  return (
    <Loaded
      query={useQuery(
        StepDetailDocument,
        { id, at, revision: entry.revision },
        { keep: true, fixed: at !== undefined },
      )}
    >
      {({ task }) =>
        task?.story.nodes.map(({ reasoning, request, tokens, calls, events }) => (
          <div key={entry.revision} className="stack">
            {reasoning && (
              <div className="reasoning">
                <p className="label">Reasoning</p>
                <Markdown text={reasoning} />
              </div>
            )}
            {entry.step !== null && entry.role === null && entry.text !== null && (
              <Facts
                of={{ [entry.threw ? "Error" : request === null ? "Result" : "Reply"]: <Value of={entry.text} /> }}
              />
            )}
            {calls.map((call) => (
              <div key={call.id} className="stack call">
                <p className="actions">
                  <code>{call.tool}</code>
                  <CallBadges call={call} />
                  <CallLink id={call.id}>Why</CallLink>
                </p>
                <Facts
                  of={{
                    Arguments: <Fields of={call.arguments ?? ERASED} />,
                    Result: call.error === null && call.result !== null && <Fields of={call.result} />,
                    Files: call.attachments.length > 0 && <Attachments of={call.attachments} />,
                    Error: call.error,
                  }}
                />
                <CallChanges call={call} />
                <div>
                  {events
                    .filter((event) => call.id === `${id}.${(event.data as CallData).call}` && !isRoutine(event))
                    .map(({ revision, type, sentence, quote, at: time }) => (
                      <div key={revision} className={`note ${toneOf(type)}`}>
                        <p>
                          <span>
                            {sentence} {quote && /Approved|Denied/.test(type) && `“${quote}”`}
                          </span>
                          <Time at={time} clock />
                        </p>
                      </div>
                    ))}
                </div>
              </div>
            ))}
            <p className="about">
              <Time at={entry.at} />
              {tokens !== null && <span>{counted(tokens, "token")}</span>}
              {request !== null && (
                <TaskLink id={id} at={request}>
                  The request that the model got
                </TaskLink>
              )}
            </p>
          </div>
        ))
      }
    </Loaded>
  );
}
