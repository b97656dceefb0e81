import { Link } from "wouter";
import { usePermissions, useQuery, useUrlState } from "../api/hooks.ts";
import { request } from "../api/http.ts";
import type { TriggersQuery } from "../api/operations.ts";
import {
  FireTriggerDocument,
  PauseTriggerDocument,
  ResumeTriggerDocument,
  TriggerRunsDocument,
  TriggersDocument,
} from "../api/operations.ts";
import { ActionButton } from "../components/buttons.tsx";
import { count, humanize } from "../components/format.ts";
import { Card, Empty, Loaded, Page } from "../components/page.tsx";
import { Pager, Table } from "../components/table.tsx";
import { Badge, TaskLink, Time } from "../components/values.tsx";

const EVERY_MS = 5000;

export function Triggers() {
  const may = usePermissions();
  const [{ name: chosen, after }] = useUrlState();
  return (
    <Page title="Triggers" about="What wakes an agent.">
      <Loaded query={useQuery(TriggersDocument, { after }, { everyMs: EVERY_MS })}>
        {({ triggers }) => {
          const shown = chosen ?? triggers.nodes[0]?.name;
          return (
            <>
              <Table<TriggersQuery["triggers"]["nodes"][number]>
                rows={triggers.nodes}
                wide="when"
                empty="There is no trigger. Add one under triggers in the config."
                columns={{
                  name: ({ name }) => <Link href={`/triggers?name=${name}`}>{name}</Link>,
                  agent: ({ agent }) => agent,
                  when: ({ kind, cron, timeZone, everySeconds, backlog, problem }) => (
                    <>
                      {cron ? (
                        <>
                          <code>{cron}</code> {timeZone}
                        </>
                      ) : everySeconds ? (
                        `Every ${count(everySeconds)} s`
                      ) : (
                        humanize(kind)
                      )}
                      {backlog > 0 && `, ${backlog} waiting`}
                      {problem && <p className="notice bad">{problem}</p>}
                    </>
                  ),
                  next: ({ nextTimes }) => <Time at={nextTimes[0]} />,
                  state: ({ paused }) => <Badge of={paused ? "PAUSED" : "ACTIVE"} />,
                  ...(may("steer") && { actions: (trigger) => <TriggerActions {...trigger} /> }),
                }}
              />
              <Pager page={triggers} />
              {shown && <Runs name={shown} />}
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}

function TriggerActions({ name, paused }: { name: string; paused: boolean }) {
  return (
    <div className="actions">
      <ActionButton action={() => request(FireTriggerDocument, { name })}>Run now</ActionButton>
      {paused ? (
        <ActionButton action={() => request(ResumeTriggerDocument, { name })}>Resume</ActionButton>
      ) : (
        <ActionButton action={() => request(PauseTriggerDocument, { name })}>Pause</ActionButton>
      )}
    </div>
  );
}

function Runs({ name }: { name: string }) {
  const [{ runs }] = useUrlState();
  return (
    <Loaded query={useQuery(TriggerRunsDocument, { name, after: runs }, { everyMs: EVERY_MS })}>
      {({ trigger }) =>
        !trigger ? (
          <Empty>There is no trigger {name}.</Empty>
        ) : (
          <div className="split">
            <Card title={`History of ${name}`} actions={<Link href={`/tasks?trigger=${name}`}>Its tasks</Link>}>
              <Table
                rows={trigger.history.nodes}
                wide="why"
                empty="Nothing has happened to it yet."
                columns={{
                  what: ({ type, count: times }) => `${humanize(type)}${times && times > 1 ? `, ${times} times` : ""}`,
                  why: ({ reason, message }) => [reason, message].filter(Boolean).join(": "),
                  task: ({ taskId }) => taskId && <TaskLink id={taskId} />,
                  when: ({ at }) => <Time at={at} />,
                }}
              />
              <Pager page={trigger.history} param="runs" />
            </Card>
            <Card title="Next runs">
              <p className="muted">{trigger.goal}</p>
              {trigger.nextTimes.length === 0 && <Empty>None is scheduled.</Empty>}
              <ul className="rows">
                {trigger.nextTimes.map((at) => (
                  <li key={at}>
                    <Time at={at} />
                  </li>
                ))}
              </ul>
            </Card>
          </div>
        )
      }
    </Loaded>
  );
}
