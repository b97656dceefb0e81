import { ActionButton, DialogButton } from "../actions/buttons.tsx";
import type { Submit } from "../actions/form.tsx";
import { usePermissions, useQuery, useShowsAllTenants, useUrlState } from "../api/hooks.ts";
import { request } from "../api/http.ts";
import {
  FireTriggerDocument,
  PauseTriggerDocument,
  ResumeTriggerDocument,
  TriggerRunsDocument,
  TriggersDocument,
  type TriggersQuery,
} from "../api/operations.ts";
import { ERASED, interval } from "../components/format.ts";
import { Card, Empty, Loaded, Notice, Page } from "../components/page.tsx";
import { Pager, usePaging } from "../components/paging.tsx";
import { Table, tenantColumn } from "../components/table.tsx";
import { Badge, TaskLink, TenantLink, Time, Value } from "../components/values.tsx";

type Trigger = TriggersQuery["triggers"]["nodes"][number];

const EVERY_MS = 5000;

export function Triggers() {
  const may = usePermissions();
  const [{ name: chosen }] = useUrlState();
  const paging = usePaging();
  const showsTenants = useShowsAllTenants();
  return (
    <Page title="Triggers" about="What wakes an agent.">
      <Loaded query={useQuery(TriggersDocument, paging.cursors, { everyMs: EVERY_MS })}>
        {({ triggers }) => {
          const [first] = triggers.nodes;
          const shown = chosen ? { name: chosen, tenant: null } : first;
          return (
            <>
              <Table<Trigger>
                rows={triggers.nodes}
                wide="when"
                empty="There is no trigger. Add one under triggers in the config."
                columns={{
                  name: ({ name, tenant }) => (
                    <TenantLink
                      tenant={tenant}
                      path="/triggers"
                      values={{ ...(!(showsTenants && tenant) && paging.cursors), name }}
                    >
                      {name}
                    </TenantLink>
                  ),
                  ...tenantColumn(showsTenants, triggers.nodes, ({ tenant }) => tenant),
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
              {shown && <Runs name={shown.name} tenant={shown.tenant} />}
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
function TriggerActions({ name, tenant, agent, goal, paused }: Trigger) {
  const fire: Submit = async (_values, { key }) => {
    const { taskId, duplicate } = (await request(FireTriggerDocument, { name, tenant, key: key() })).fireTrigger;
    if (taskId === null) return `A run of ${name} is waiting for its turn.`;
    return {
      text: `${name} ${duplicate ? "had already" : "has"} started a task.`,
      link: { href: `/tasks/${taskId}`, label: "Open it." },
    };
  };
  return (
    <div className="actions">
      {goal !== null && (
        <DialogButton id={`fire ${name} ${tenant}`} label="Run now" title={`Run ${name} now`} action={fire}>
          <p>
            This starts a real task of {agent}
            {paused && ", although the trigger is paused"}, with this goal:
          </p>
          <Value of={goal} />
        </DialogButton>
      )}
      <ActionButton
        id={`pause ${name} ${tenant}`}
        label="Pause"
        title={`Pause ${name}`}
        disabled={paused}
        action={() => request(PauseTriggerDocument, { name, tenant }).then(() => `${name} was paused.`)}
      />
      <ActionButton
        id={`pause ${name} ${tenant}`}
        label="Resume"
        title={`Resume ${name}`}
        disabled={!paused}
        action={() => request(ResumeTriggerDocument, { name, tenant }).then(() => `${name} was resumed.`)}
      />
    </div>
  );
}

function Runs({ name, tenant }: Pick<Trigger, "name" | "tenant">) {
  const paging = usePaging("runs");
  return (
    <Loaded query={useQuery(TriggerRunsDocument, { name, tenant, ...paging.cursors }, { everyMs: EVERY_MS })}>
      {({ trigger }) =>
        !trigger ? (
          <Empty>There is no trigger {name}.</Empty>
        ) : (
          <div className="split">
            <Card
              title={`History of ${name}${tenant ? ` at ${tenant}` : ""}`}
              actions={
                <TenantLink tenant={tenant} path="/tasks" values={{ trigger: name }}>
                  Its tasks
                </TenantLink>
              }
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
