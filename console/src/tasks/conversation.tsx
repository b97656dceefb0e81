import { useState } from "react";
import { useQuery } from "../api/hooks.ts";
import { MessagesDocument, type TaskQuery } from "../api/operations.ts";
import { Card, Empty, Loaded } from "../components/page.tsx";
import { BeingWritten, Message, TaskResult } from "../story/message.tsx";
import { Composer } from "./composer.tsx";

/** The messages among the last one or two spans are shown, so a long task is not read whole. */
const SPAN_EVENTS = 200;

/** What an end user sees of a task. */
export function Conversation({ task }: { task: NonNullable<TaskQuery["task"]> }) {
  const [pinned, pin] = useState<number>();
  const from = pinned ?? Math.max(0, Math.floor(task.revision / SPAN_EVENTS - 1) * SPAN_EVENTS);
  const query = useQuery(MessagesDocument, { id: task.id, after: from - 1 }, { keep: true });
  const { nodes = [], pageInfo } = query.data?.task?.messages ?? {};
  const paging = (from > 0 || pinned !== undefined) && (
    <>
      <button type="button" disabled={from === 0} onClick={() => pin(Math.max(0, from - 5 * SPAN_EVENTS))}>
        Earlier
      </button>
      <button type="button" disabled={pinned === undefined} onClick={() => pin(undefined)}>
        Latest
      </button>
    </>
  );
  return (
    <Card title="Messages" actions={paging}>
      <div className="stack">
        <Loaded query={query}>
          {() =>
            nodes.map(({ revision, ...message }) => (
              <Message
                key={revision}
                {...message}
                caption={message.role === "USER" ? `To ${task.agent}` : task.agent}
              />
            ))
          }
        </Loaded>
        {query.data && nodes.length === 0 && (
          <Empty>The agent has been working since the last message. Earlier shows what was said.</Empty>
        )}
        {pageInfo?.hasNextPage && (
          <button type="button" onClick={() => pin((nodes.at(-1)?.revision ?? from) + 1)}>
            Later messages
          </button>
        )}
        <BeingWritten task={task} repliedAt={nodes.findLast(({ role }) => role === "AGENT")?.revision} />
        <TaskResult of={task.result} />
        <Composer task={task} />
      </div>
    </Card>
  );
}
