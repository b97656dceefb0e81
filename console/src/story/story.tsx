import type { ReactNode } from "react";
import { useState } from "react";
import { CallBadges, votesText } from "../calls/call.tsx";
import { duration, goalText, truncate, usd } from "../components/format.ts";
import { Loaded } from "../components/page.tsx";
import { Pager, type Paging, useLocalPaging, usePaging } from "../components/paging.tsx";
import { Badge, TaskLink, TaskStatus, Time, Value } from "../components/values.tsx";
import type { ShownTask } from "../tasks/state.tsx";
import { type Entry, STORY_PAGES, secondsOf, type Told, toneOf, useStory } from "./entries.ts";
import { BeingWritten, Message, TaskResult } from "./message.tsx";
import { StepDetail } from "./step.tsx";

interface Place {
  id: string;
  at: number | undefined;
}

export function Story({ id, at, shown }: Place & { shown: ShownTask | null | undefined }) {
  return (
    <Entries id={id} at={at} paging={usePaging("story")}>
      {({ nodes }) =>
        shown && (
          <>
            {at === undefined && (
              <BeingWritten
                task={shown}
                repliedAt={nodes.find(({ spans }) => spans[0]?.activity === "MODEL")?.revision}
              />
            )}
            <TaskResult of={shown.result} />
          </>
        )
      }
    </Entries>
  );
}

/** `children` gives what follows the story's last entry. */
function Entries({ id, at, paging, children }: Place & { paging: Paging; children?(page: Told["story"]): ReactNode }) {
  const query = useStory(id, at, paging);
  return (
    <Loaded query={query}>
      {({ task }) =>
        task && (
          <div className="story" aria-busy={query.isBehind}>
            <Pager page={task.story} paging={paging} labels={STORY_PAGES} />
            {task.story.nodes.toReversed().map((entry) => (
              <StoryEntry key={entry.revision} entry={entry} task={task} at={at === undefined ? at : task.revision} />
            ))}
            {!task.story.pageInfo.hasPreviousPage && children?.(task.story)}
          </div>
        )
      }
    </Loaded>
  );
}

interface EntryProps {
  entry: Entry;
  task: Told;
  at: number | undefined;
}

function StoryEntry(props: EntryProps) {
  const { entry, task } = props;
  const { role, sentence, text, at, calls, child, costUsd, attachments } = entry;
  const caption = role === "USER" ? sentence : `${task.agent}${entry.step === null ? " asks" : ""}`;
  const isInput = task.isWorkflow && entry.type === "TaskStarted";
  const message = role && !isInput && <Message {...{ role, caption, text, at, attachments }} />;
  if (calls.length > 0)
    return (
      <>
        {message}
        <Step {...props} />
      </>
    );
  if (entry.step !== null)
    return (
      <>
        <Step {...props} />
        {message}
      </>
    );
  if (child) return <Child {...props} child={child} />;
  return (
    message || (
      <div className={`note ${toneOf(entry.type)}`}>
        <p>
          <span>
            {sentence} {entry.name && <code>{entry.name}</code>}
          </span>
          {costUsd !== null && <span className="figure">{usd(costUsd)}</span>}
          <Time at={at} />
        </p>
        {text && entry.type !== "WorkflowReturned" && <Value of={text} shown={400} />}
      </div>
    )
  );
}

/** What is inside is neither loaded nor rendered until it is opened. */
function Folded({ summary, children }: { summary: ReactNode; children: ReactNode }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details className="step" onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen && children}
    </details>
  );
}

function Step({ entry, task, at }: EntryProps) {
  const { step, calls, costUsd, revision } = entry;
  const seconds = secondsOf(entry);
  const isInherited = revision <= (task.fork?.revision ?? -1);
  const summary = (
    <>
      <b>{step === null ? "Undo" : `Step ${step}`}</b>
      <span className="calls">
        {entry.name && (
          <span>
            <code>{entry.name}</code> {entry.threw && <Badge of="FAILED">Threw</Badge>}
          </span>
        )}
        {calls.length === 0 && (!entry.name || task.fork) && <span className="muted">{entry.sentence}</span>}
        {calls.map((call) => (
          <span key={call.id}>
            <code>{call.tool}</code> <CallBadges call={call} /> <span className="muted">{votesText(call)}</span>
          </span>
        ))}
        {isInherited && <Badge of="">Done by its parent</Badge>}
      </span>
      <span className="figure">
        {[seconds !== undefined && duration(seconds), costUsd !== null && usd(costUsd)].filter(Boolean).join(" · ")}
      </span>
    </>
  );
  return (
    <Folded summary={summary}>
      <StepDetail id={task.id} at={at} entry={entry} />
    </Folded>
  );
}

function Child({ entry, at, child }: EntryProps & { child: NonNullable<Entry["child"]> }) {
  const paging = useLocalPaging();
  const summary = (
    <>
      <b>Child</b>
      <span className="calls">
        <span>{entry.sentence}</span>
        <span className="muted">{truncate(goalText(child.goal), 80)}</span>
        <TaskStatus task={child} />
      </span>
      <span className="figure">{child.usage.costUsd !== null && usd(child.usage.costUsd)}</span>
    </>
  );
  const childAt = at === undefined ? at : child.revision;
  return (
    <Folded summary={summary}>
      <Entries id={child.id} at={childAt} paging={paging} />
      <p>
        <TaskLink id={child.id} at={childAt}>
          Open this child
        </TaskLink>
      </p>
    </Folded>
  );
}
