import { Link } from "wouter";
import { ActionButton } from "../actions/buttons.tsx";
import { addressOf, useAgents, usePermissions, useQuery, useShowsAllTenants } from "../api/hooks.ts";
import { download, request } from "../api/http.ts";
import { EraseDocument, MemoryCountDocument, SubjectDocument } from "../api/operations.ts";
import { TENANT } from "../api/session.ts";
import { Filtered } from "../components/filters.tsx";
import { count, counted } from "../components/format.ts";
import { Card, Empty, Loaded, Notice, Page } from "../components/page.tsx";
import { Facts, Time } from "../components/values.tsx";
import { TaskList } from "../tasks/list.tsx";
import { EraseByName } from "./erase-by-name.tsx";

export function Subjects() {
  return (
    <Page title="Subjects" about="All that is held about one end user.">
      <Filtered submit="Look up" filters={{ name: { label: "Subject's name", required: true } }}>
        {({ name }) => (name ? <Subject name={name} /> : <Empty>Give a subject's exact name.</Empty>)}
      </Filtered>
    </Page>
  );
}

function Subject({ name }: { name: string }) {
  const [may, agents, showsTenants] = [usePermissions(), useAgents(), useShowsAllTenants()];
  const exportAll = async () => `Saved ${await download({ what: "subject", subject: name })}.`;
  return (
    <Loaded query={useQuery(SubjectDocument, { name })}>
      {({ subject, tasks, toolCalls, followUps }) =>
        subject ? (
          <>
            <Card
              title={name}
              actions={
                <>
                  <ActionButton id={`export ${name}`} label="Export" action={exportAll} />
                  {may("administer") && !subject.legalHold && <EraseButton subject={name} tasks={tasks.totalCount} />}
                </>
              }
            >
              <div className="stack">
                {subject.legalHold && <Notice>A legal hold keeps this subject from being erased.</Notice>}
                {subject.erasingSince && (
                  <Notice>
                    Its erasure began on <Time at={subject.erasingSince} />.
                  </Notice>
                )}
                <Facts
                  of={{
                    Tasks: count(tasks.totalCount),
                    "Tool calls": (
                      <Link href={addressOf("/audit", { subject: name })}>{counted(toolCalls.totalCount, "call")}</Link>
                    ),
                    "Open follow-ups": count(followUps.totalCount),
                    Memories: agents.map((agent) => <MemoryCount key={agent} agent={agent} subject={name} />),
                  }}
                />
              </div>
            </Card>
            <TaskList filter={{ subject: name }} />
          </>
        ) : (
          <Empty>
            Nothing is held about {name}. That name is not known, or has been erased.
            {showsTenants && " If it is in a tenant, choose that first."}
          </Empty>
        )
      }
    </Loaded>
  );
}

function MemoryCount(scope: { agent: string; subject: string }) {
  const total = useQuery(MemoryCountDocument, scope, { fixed: true }).data?.memories.totalCount;
  return (
    <p>
      <Link href={addressOf("/memory", scope)}>
        {total === undefined ? "Those" : count(total)} of {scope.agent}
      </Link>
    </p>
  );
}

function EraseButton({ subject, tasks }: { subject: string; tasks: number }) {
  return (
    <EraseByName
      id={`erase ${subject}`}
      title="Erase this subject"
      what="subject"
      name={subject}
      erase={() => request(EraseDocument, { subject })}
    >
      The text of {subject}
      {TENANT && ` at ${TENANT}`} is destroyed, in {counted(tasks, "task")} and in all memories. Open tasks are
      cancelled.
    </EraseByName>
  );
}
