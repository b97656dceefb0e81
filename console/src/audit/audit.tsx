import { Link } from "wouter";
import { useAgents, usePermissions, useQuery, useUrlState } from "../api/hooks.ts";
import { download } from "../api/http.ts";
import type { CallsQueryVariables, EventRowFragment, EventsQueryVariables } from "../api/operations.ts";
import { CallsDocument, EventsDocument } from "../api/operations.ts";
import { ActionButton } from "../components/buttons.tsx";
import { asText } from "../components/format.ts";
import { Field, Filters, Select } from "../components/forms.tsx";
import { Loaded, Page } from "../components/page.tsx";
import { Pager, Table } from "../components/table.tsx";
import { Badge, TaskLink, Time } from "../components/values.tsx";
import { GoalLink } from "../inbox/decisions.tsx";
import { Subject, Verify } from "./cards.tsx";

export function Audit() {
  const may = usePermissions();
  const agents = useAgents();
  const [{ of = "calls", text, agent, tool, subject, person, field, since, until, after }] = useUrlState();
  const shared = {
    text,
    agent,
    tool,
    subject,
    auditFields: auditFieldsIn(field),
    since: dayStart(since, 0),
    until: dayStart(until, 1),
  };
  const filter = of === "events" ? { ...shared, actor: person } : { ...shared, approvedBy: person };
  const exports = Object.entries({ csv: "Export CSV", jsonl: "Export JSON Lines" }).map(([format, label]) => (
    <ActionButton key={format} action={() => download({ what: of, filter, format })}>
      {label}
    </ActionButton>
  ));
  return (
    <Page title="Audit" about="What the agents did, why, and who allowed it." actions={may("audit") && exports}>
      {may("audit") && (
        <div className="pair">
          <Verify />
          <Subject />
        </div>
      )}
      <Filters>
        <Select label="In" name="of" options={{ calls: "Tool calls", events: "Events" }} defaultValue={of} />
        <Field label="Words" name="text" type="search" defaultValue={text} />
        <Select label="Agent" name="agent" any="Any" options={agents} defaultValue={agent} />
        <Field label="Tool" name="tool" defaultValue={tool} />
        <Field label="Subject" name="subject" defaultValue={subject} />
        <Field label={of === "events" ? "Actor" : "Approver"} name="person" defaultValue={person} />
        <Field label="Audit field" name="field" placeholder="order=1182" pattern="[^=]+=.*" defaultValue={field} />
        <Field label="From" name="since" type="date" defaultValue={since} />
        <Field label="To" name="until" type="date" defaultValue={until} />
      </Filters>
      {of === "events" ? <EventResults filter={filter} after={after} /> : <CallResults filter={filter} after={after} />}
    </Page>
  );
}

function auditFieldsIn(field = ""): object | undefined {
  const [, name, value = ""] = /^([^=]+)==?(.*)$/.exec(field) ?? [];
  return name ? { [name.trim()]: value.trim() } : undefined;
}

function dayStart(day: string | undefined, daysLater: number): string | undefined {
  const date = new Date(`${day}T00:00`);
  return Number.isNaN(date.setDate(date.getDate() + daysLater)) ? undefined : date.toISOString();
}

function CallResults(variables: CallsQueryVariables) {
  return (
    <Loaded query={useQuery(CallsDocument, variables, { fixed: true, everyMs: 10_000 })}>
      {({ toolCalls }) => (
        <>
          <Table
            rows={toolCalls.nodes}
            wide="task"
            empty="No tool call matches."
            columns={{
              call: ({ id, tool }) => <Link href={`/calls/${id}`}>{tool}</Link>,
              status: ({ status, kind, undoes, undoneBy }) => (
                <>
                  <Badge of={undoneBy ? "UNDONE" : status} /> {undoes && <Badge of="UNDO" />}{" "}
                  {kind !== "REAL" && <Badge of={kind} />}
                </>
              ),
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
              "Decided by": ({ approvals }) =>
                approvals.map(({ actor, onBehalfOf }) => onBehalfOf ?? actor).join(", ") || "–",
              when: ({ requestedAt }) => <Time at={requestedAt} />,
            }}
          />
          <Pager page={toolCalls} />
        </>
      )}
    </Loaded>
  );
}

function EventResults(variables: EventsQueryVariables) {
  return (
    <Loaded query={useQuery(EventsDocument, variables, { fixed: true, everyMs: 10_000 })}>
      {({ events }) => (
        <>
          <EventTable events={events.nodes} />
          <Pager page={events} />
        </>
      )}
    </Loaded>
  );
}

export function EventTable({ events }: { events: EventRowFragment[] }) {
  return (
    <Table
      rows={events}
      wide="about"
      empty="No event matches."
      columns={{
        event: ({ type, taskId, revision }) =>
          taskId ? (
            <TaskLink id={taskId} at={revision}>
              {type}
            </TaskLink>
          ) : (
            type
          ),
        about: ({ summary, taskId, stream }) => summary || (!taskId && <code>{stream}</code>),
        by: ({ actor, onBehalfOf }) => onBehalfOf ?? actor.replace(/^(worker|subject):.*/, "$1"),
        when: ({ at }) => <Time at={at} />,
      }}
    />
  );
}
