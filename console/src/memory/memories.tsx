import { Link } from "wouter";
import { useAgents, usePermissions, useQuery } from "../api/hooks.ts";
import type { MemoryFilter, MemoryKind, ShownMemoryFragment } from "../api/operations.ts";
import { MemoriesDocument, RecallDocument } from "../api/operations.ts";
import { inWords } from "../components/fields.tsx";
import { Filtered } from "../components/filters.tsx";
import { ERASED } from "../components/format.ts";
import { Empty, Loaded, Page } from "../components/page.tsx";
import { Pager, usePaging } from "../components/paging.tsx";
import { Table } from "../components/table.tsx";
import { Badge, TaskLink, Time } from "../components/values.tsx";
import { Changes, isShared } from "./changes.tsx";

const RECALLED_MAX = 50;
/** A memory can be changed or forgotten without any task changing. */
const EVERY_MS = 10_000;

export function Memories() {
  const agents = useAgents();
  return (
    <Page title="Memory" about="What an agent has been told, or has noted.">
      <Filtered
        filters={{
          agent: { label: "Agent", options: agents, initial: agents[0] },
          subject: { label: "Subject" },
          text: { label: "Words", type: "search" },
          kind: { label: "Kind", any: "Any", options: inWords(["FACT", "PREFERENCE", "EPISODE", "PROCEDURE"]) },
        }}
      >
        {({ agent, subject, text, kind }) => {
          if (!agent) return <Empty>No agent is deployed.</Empty>;
          const filter = { agent, subject, kind: kind ? [kind as MemoryKind] : undefined };
          return text ? <Found filter={filter} query={text} /> : <Listed filter={filter} />;
        }}
      </Filtered>
    </Page>
  );
}

function Listed({ filter }: { filter: MemoryFilter }) {
  const paging = usePaging();
  return (
    <Loaded query={useQuery(MemoriesDocument, { filter, ...paging.cursors }, { everyMs: EVERY_MS })}>
      {({ memories }) => (
        <>
          <MemoryTable rows={memories.nodes} filter={filter} />
          <Pager page={memories} paging={paging} />
        </>
      )}
    </Loaded>
  );
}

function Found({ filter, query }: { filter: MemoryFilter; query: string }) {
  return (
    <Loaded
      query={useQuery(
        RecallDocument,
        { input: { ...filter, query, limit: RECALLED_MAX } },
        { fixed: true, everyMs: EVERY_MS },
      )}
    >
      {({ recall }) => (
        <>
          <MemoryTable rows={recall.map(({ memory }) => memory)} filter={filter} />
          {recall.length === RECALLED_MAX && (
            <p className="muted">These are the best {RECALLED_MAX} matches. Narrow the search to see others.</p>
          )}
        </>
      )}
    </Loaded>
  );
}

function MemoryTable({ rows, filter: { agent, subject } }: { rows: ShownMemoryFragment[]; filter: MemoryFilter }) {
  const may = usePermissions();
  return (
    <Table
      rows={rows}
      wide="memory"
      empty={`No memory of ${agent} matches${subject ? "" : ". Those about a subject are shown only under its name"}.`}
      columns={{
        memory: ({ key, text }) => (
          <>
            {key && <b>{key}: </b>}
            {text ?? ERASED}
          </>
        ),
        kind: (memory) => (
          <span className="badges">
            <Badge of={memory.kind} />
            {isShared(memory) && <Badge of="MARK">All users</Badge>}
          </span>
        ),
        from: ({ taskId }) => (taskId ? <TaskLink id={taskId} /> : "A caller"),
        when: ({ occurredAt }) => <Time at={occurredAt} />,
        actions: (memory) => (
          <div className="actions">
            {(memory.key || memory.version > 0) && <Link href={`/memory/${memory.id}`}>History</Link>}
            {may("steer") && <Changes memory={memory} />}
          </div>
        ),
      }}
    />
  );
}
