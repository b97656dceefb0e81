import type { OpenCallFragment } from "../api/operations.ts";
import { counted, ERASED, truncate, visible } from "../components/format.ts";
import { Card, Notice } from "../components/page.tsx";
import { Badge, Facts, Fields, TaskLink, Time, taskFacts } from "../components/values.tsx";
import { CallBadges, CallChanges, CallLabels, CallLink, callName, voteCount, votesText } from "./call.tsx";
import { Decisions } from "./decisions.tsx";

/** A call that waits for a person, with all that the decision needs. */
export function CallCard({ call }: { call: OpenCallFragment }) {
  const isDoubt = call.status === "IN_DOUBT";
  const warnings = <Warnings call={call} />;
  return (
    <Card
      title={isDoubt ? `In doubt: ${callName(call)}` : `Waiting for approval: ${callName(call)}, ${voteCount(call)}`}
      actions={
        <>
          <CallLabels of={call.labels} />
          {call.effect && <Badge of={call.effect} />}
        </>
      }
    >
      <div className="stack">
        {warnings}
        <Facts
          of={{
            ...taskFacts(call.task),
            Asked: (
              <>
                <Time at={call.requestedAt} />
                {!call.undoes && `, by ${call.task.agent}`}. <CallLink id={call.id}>Why</CallLink>
              </>
            ),
            Undoes: call.undoes && <CallLink id={call.undoes}>{`An earlier call to ${call.tool}`}</CallLink>,
            Expires: call.expiresAt && !isDoubt && <Time at={call.expiresAt} />,
            Decisions: votesText(call, true),
            Cause: call.error,
          }}
        />
        <div className="arguments">
          <Fields of={call.arguments} />
        </div>
        <Decisions call={call} warnings={warnings} />
      </div>
    </Card>
  );
}

const TASK_STATES: Partial<Record<OpenCallFragment["task"]["status"], string>> = {
  PAUSED: "The task is paused, so nothing runs until it is resumed.",
  CANCELLED: "The task has been cancelled.",
  FAILED: "The task has failed.",
  COMPLETED: "The task has completed.",
};

function Warnings({ call }: { call: OpenCallFragment }) {
  const { caution, repeats, task } = call;
  const state = TASK_STATES[task.status];
  return (
    <>
      {caution && (
        <Notice tone="bad">
          {caution} {repeats && <CallLink id={repeats}>See the earlier call.</CallLink>}
        </Notice>
      )}
      {call.original && <LiveFork {...call.original} tool={call.tool} />}
      {state && <Notice>{state}</Notice>}
      <CallChanges call={call} />
    </>
  );
}

function LiveFork({
  taskId,
  calls: { totalCount, nodes },
  tool,
}: NonNullable<OpenCallFragment["original"]> & { tool: string }) {
  return (
    <Notice>
      This call comes from a live fork of <TaskLink id={taskId} />, and has real effects.
      {totalCount > 0 && (
        <>
          {` The original work has already made ${counted(totalCount, "call")} to ${tool}:`}
          <ul>
            {nodes.map((made) => (
              <li key={made.id}>
                <CallLink id={made.id}>
                  {truncate(made.arguments === null ? ERASED : visible(JSON.stringify(made.arguments)), 200)}
                </CallLink>{" "}
                <CallBadges call={made} />
              </li>
            ))}
          </ul>
        </>
      )}
    </Notice>
  );
}
