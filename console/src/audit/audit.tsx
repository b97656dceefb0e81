import { ActionButton } from "../actions/buttons.tsx";
import {
  useAgents,
  usePermissions,
  useQuery,
  useShowsAllTenants,
  useSpansTenants,
  useUrlState,
  type Values,
} from "../api/hooks.ts";
import { download } from "../api/http.ts";
import {
  CallsDocument,
  type CallsQuery,
  type EventFilter,
  type EventRowFragment,
  EventsDocument,
  type ToolCallFilter,
} from "../api/operations.ts";
import { Archive, Retention } from "../archive/archive.tsx";
import { CallBadges, CallLink, votesText } from "../calls/call.tsx";
import { Filtered } from "../components/filters.tsx";
import { asText, truncate } from "../components/format.ts";
import { Loaded, Page } from "../components/page.tsx";
import { Pager, usePaging } from "../components/paging.tsx";
import { Table, tenantColumn } from "../components/table.tsx";
import { GoalLink, KindBadge, TaskLink, Time } from "../components/values.tsx";
import { VerifyLog } from "./evidence.tsx";
import { LastVerification } from "./last-verification.tsx";

const FORMATS = { csv: "Export CSV", jsonl: "Export JSON Lines" };
const EVERY_MS = 10_000;

export function Audit() {
  const [may, agents, spansTenants] = [usePermissions(), useAgents(), useSpansTenants()];
  const [{ of }] = useUrlState();
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  // An export applies what is typed first, so the file holds what the page then shows.
  const exports = (apply: () => Values) =>
    Object.entries(FORMATS).map(([format, label]) => (
      <ActionButton
        key={format}
        id={`export ${format}`}
        label={label}
        action={async () => {
          const values = apply();
          return `Saved ${await download({ what: values.of, filter: filterOf(values), format })}.`;
        }}
      />
    ));
  return (
    <Page title="Audit" about={`What the agents did, why, and who allowed it. Dates are days in ${timeZone}.`}>
      {may("audit") && spansTenants && (
        <div className="pair">
          <VerifyLog />
          <LastVerification />
          <Archive />
          <Retention />
        </div>
      )}
      {may("audit") && !spansTenants && <Retention />}
      <Filtered
        filters={{
          of: { label: "In", options: { calls: "Tool calls", events: "Events" }, initial: "calls" },
          text: { label: "Words", type: "search" },
          agent: { label: "Agent", any: "Any", options: agents, open: true },
          tool: { label: "Tool" },
          subject: { label: "Subject" },
          person: { label: of === "events" ? "Actor" : "Approver" },
          field: { label: "Audit field", form: { pattern: "[^=]+=.*", example: "order=1182" } },
          since: { label: "From", type: "date" },
          until: { label: "To", type: "date" },
        }}
        beside={may("audit") ? exports : undefined}
      >
        {(values) =>
          values.of === "events" ? (
            <EventResults filter={filterOf(values)} />
          ) : (
            <CallResults filter={filterOf(values)} />
          )
        }
      </Filtered>
    </Page>
  );
}

function filterOf({ of, text, agent, tool, subject, person, field = "", since, until }: Values) {
  const [, name, value = ""] = /^([^=]+)==?(.*)$/.exec(field) ?? [];
  return {
    ...{ text, agent, tool, subject },
    ...(of === "events" ? { actor: person } : { approvedBy: person }),
    auditFields: name && { [name.trim()]: value.trim() },
    since: dayStart(since, 0),
    until: dayStart(until, 1),
  };
}

function dayStart(day: string | undefined, daysLater: number): string | undefined {
  if (!day) return undefined;
  const date = new Date(`${day}T00:00`);
  return new Date(date.setDate(date.getDate() + daysLater)).toISOString();
}

function CallResults({ filter }: { filter: ToolCallFilter }) {
  const [paging, showsTenants] = [usePaging(), useShowsAllTenants()];
  return (
    <Loaded query={useQuery(CallsDocument, { filter, ...paging.cursors }, { fixed: true, everyMs: EVERY_MS })}>
      {({ toolCalls }) => (
        <>
          <Table<CallsQuery["toolCalls"]["nodes"][number]>
            rows={toolCalls.nodes}
            wide="task"
            empty="No tool call matches."
            columns={{
              call: ({ id, tool }) => <CallLink id={id}>{tool}</CallLink>,
              status: (call) => <CallBadges call={call} />,
              task: ({ task, auditFields }) => (
                <>
                  <GoalLink {...task} />
                  {Object.entries(auditFields ?? {}).map(([name, value]) => (
                    <code key={name} className="muted">
                      {name}={asText(value)}{" "}
                    </code>
                  ))}
                </>
              ),
              ...tenantColumn(showsTenants, toolCalls.nodes, ({ task }) => task.tenant),
              decisions: (call) => votesText(call) && <span className="wrapped">{votesText(call)}</span>,
              when: ({ requestedAt }) => <Time at={requestedAt} />,
            }}
          />
          <Pager page={toolCalls} paging={paging} />
        </>
      )}
    </Loaded>
  );
}

function EventResults({ filter }: { filter: EventFilter }) {
  const paging = usePaging();
  return (
    <Loaded query={useQuery(EventsDocument, { filter, ...paging.cursors }, { fixed: true, everyMs: EVERY_MS })}>
      {({ events }) => (
        <>
          <EventTable events={events.nodes} />
          <Pager page={events} paging={paging} />
        </>
      )}
    </Loaded>
  );
}

export function EventTable({ events }: { events: EventRowFragment[] }) {
  const showsTenants = useShowsAllTenants();
  return (
    <Table<EventRowFragment>
      rows={events}
      wide="What happened"
      empty="No event matches."
      columns={{
        "What happened": ({ sentence, quote, taskKind }) => (
          <>
            <KindBadge of={taskKind} /> {sentence} <span className="muted">{truncate(quote, 200)}</span>
          </>
        ),
        in: ({ taskId, revision, stream }) =>
          taskId ? <TaskLink id={taskId} at={revision} /> : <code title={stream}>{truncate(stream, 28)}</code>,
        ...tenantColumn(showsTenants, events, ({ tenant }) => tenant),
        when: ({ at }) => <Time at={at} />,
      }}
    />
  );
}
