import { Link } from "wouter";
import { ActionButton, DialogButton } from "../actions/buttons.tsx";
import type { Submit } from "../actions/form.tsx";
import { addressOf, usePermissions, useQuery, useUrlState } from "../api/hooks.ts";
import { request } from "../api/http.ts";
import type { TriggersQuery } from "../api/operations.ts";
import {
  FireTriggerDocument,
  PauseTriggerDocument,
  ResumeTriggerDocument,
  TriggerRunsDocument,
  TriggersDocument,
} from "../api/operations.ts";
import { ERASED, interval } from "../components/format.ts";
import { Card, Empty, Loaded, Notice, Page } from "../components/page.tsx";
import { Pager, usePaging } from "../components/paging.tsx";
import { Table } from "../components/table.tsx";
import { Badge, TaskLink, Time, Value } from "../components/values.tsx";

type Trigger = TriggersQuery["triggers"]["nodes"][number];

const EVERY_MS = 5000;

export function Triggers() {
  const may = usePermissions();
  const [{ name: chosen }] = useUrlState();
  const paging = usePaging();
  return (
    <Page title="Triggers" about="What wakes an agent.">
      <Loaded query={useQuery(TriggersDocument, paging.cursors, { everyMs: EVERY_MS })}>
        {({ triggers }) => {
          const shown = chosen ?? triggers.nodes[0]?.name;
          return (
            <>
              <Table<Trigger>
                rows={triggers.nodes}
                wide="when"
                empty="There is no trigger. Add one under triggers in the config."
                columns={{
                  name: ({ name }) => <Link href={addressOf("/triggers", { ...paging.cursors, name })}>{name}</Link>,
                  agent: ({ agent }) => agent,
                  when: (trigger) => (
                    <>
                      <Schedule of={trigger} />
                      {trigger.backlog > 0 && `, ${trigger.backlog} waiting`}
                      {trigger.problem && <Notice tone="bad">{trigger.problem}</Notice>}
                    </>
                  ),
                  next: ({ nextTimes }) => <Time at={nextTimes[0]} />,
                  state: ({ paused }) => <Badge of={paused ? "PAUSED" : "ACTIVE"} />,
                  ...(may("steer") && { actions: (trigger) => <TriggerActions {...trigger} /> }),
                }}
              />
              <Pager page={triggers} paging={paging} />
              {shown && <Runs name={shown} />}
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}

function Schedule({ of: { kind, cron, timeZone, everySeconds } }: { of: Trigger }) {
  const every = everySeconds && interval(everySeconds);
  return {
    CRON: (
      <>
        <code>{cron}</code> in {timeZone}
      </>
    ),
    INTERVAL: `Every ${every}`,
    ONCE: "Once",
    WEBHOOK: "When its webhook is called",
    FILES: "When its files change",
    URL: `When its source changes, checked every ${every}`,
    TASK_END: "When another task ends",
  }[kind];
}

/** Pause and Resume each keep their place, so that a second click cannot take back the first. */
function TriggerActions({ name, agent, goal, paused }: Trigger) {
  const fire: Submit = async (_values, { key }) => {
    const { taskId, duplicate } = (await request(FireTriggerDocument, { name, key: key() })).fireTrigger;
    if (taskId === null) return `A run of ${name} is waiting for its turn.`;
    return {
      text: `${name} ${duplicate ? "had already" : "has"} started a task.`,
      link: { href: `/tasks/${taskId}`, label: "Open it." },
    };
  };
  return (
    <div className="actions">
      {goal !== null && (
        <DialogButton id={`fire ${name}`} label="Run now" title={`Run ${name} now`} action={fire}>
          <p>
            This starts a real task of {agent}
            {paused && ", although the trigger is paused"}, with this goal:
          </p>
          <Value of={goal} />
        </DialogButton>
      )}
      <ActionButton
        id={`pause ${name}`}
        label="Pause"
        title={`Pause ${name}`}
        disabled={paused}
        action={() => request(PauseTriggerDocument, { name }).then(() => `${name} was paused.`)}
      />
      <ActionButton
        id={`pause ${name}`}
        label="Resume"
        title={`Resume ${name}`}
        disabled={!paused}
        action={() => request(ResumeTriggerDocument, { name }).then(() => `${name} was resumed.`)}
      />
    </div>
  );
}

function Runs({ name }: { name: string }) {
  const paging = usePaging("runs");
  return (
    <Loaded query={useQuery(TriggerRunsDocument, { name, ...paging.cursors }, { everyMs: EVERY_MS })}>
      {({ trigger }) =>
        !trigger ? (
          <Empty>There is no trigger {name}.</Empty>
        ) : (
          <div className="split">
            <Card
              title={`History of ${name}`}
              actions={<Link href={addressOf("/tasks", { trigger: name })}>Its tasks</Link>}
            >
              <Table
                rows={trigger.history.nodes}
                wide="What happened"
                empty="Nothing has happened to it yet."
                columns={{
                  "What happened": ({ event, message }) => (
                    <>
                      {event.sentence} <span className="muted">{message}</span>
                    </>
                  ),
                  task: ({ taskId }) => taskId && <TaskLink id={taskId} />,
                  when: ({ at }) => <Time at={at} />,
                }}
              />
              <Pager page={trigger.history} paging={paging} />
            </Card>
            <Card title="Next runs">
              <p className="muted">{trigger.goal ?? ERASED}</p>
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
