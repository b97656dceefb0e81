import { useAgents, usePermissions, useQuery, useUrlState } from "../api/hooks.ts";
import { request } from "../api/http.ts";
import type { MemoryKind, ShownMemoryFragment } from "../api/operations.ts";
import {
  CorrectDocument,
  ForgetDocument,
  ForgetDryRunDocument,
  MemoriesDocument,
  RecallDocument,
  VersionsDocument,
} from "../api/operations.ts";
import { DialogButton } from "../components/buttons.tsx";
import { ERASED } from "../components/format.ts";
import type { Submit } from "../components/forms.tsx";
import { Field, Filters, Select, TextArea } from "../components/forms.tsx";
import { Card, Loaded, Page } from "../components/page.tsx";
import { Pager, Table } from "../components/table.tsx";
import { Badge, TaskLink, Time, Value } from "../components/values.tsx";

const RECALLED_MAX = 50;

export function Memories() {
  const [may, agents] = [usePermissions(), useAgents()];
  const [{ agent = agents[0] ?? "", subject, text, kind, after, history }, change] = useUrlState();
  const filter = { agent, subject, kind: kind ? [kind as MemoryKind] : undefined };
  const listed = useQuery(MemoriesDocument, text ? null : { filter, after });
  const recalled = useQuery(RecallDocument, text ? { input: { ...filter, query: text, limit: RECALLED_MAX } } : null, {
    fixed: true,
  });
  const table = (rows: ShownMemoryFragment[]) => (
    <Table
      rows={rows}
      wide="memory"
      empty={`No memory of ${agent} matches${subject ? "" : ". Those about a subject are shown only under its name"}.`}
      columns={{
        memory: ({ key, text: said }) => (
          <>
            {key && <b>{key}: </b>}
            {said ?? ERASED}
          </>
        ),
        kind: (memory) => <Badge of={memory.kind} />,
        from: ({ taskId }) => (taskId ? <TaskLink id={taskId} /> : "A caller"),
        when: ({ occurredAt }) => <Time at={occurredAt} />,
        actions: (memory) => (
          <div className="actions">
            {(memory.key || memory.version > 0) && (
              <button type="button" onClick={() => change({ history: memory.id })}>
                History
              </button>
            )}
            {may("steer") && <Changes memory={memory} />}
          </div>
        ),
      }}
    />
  );
  return (
    <Page title="Memory" about="What an agent has been told, or has noted.">
      <Filters>
        <Select label="Agent" name="agent" options={agents} defaultValue={agent} />
        <Field label="Subject" name="subject" defaultValue={subject} />
        <Field label="Words" name="text" type="search" defaultValue={text} />
        <Select
          label="Kind"
          name="kind"
          any="Any"
          options={["FACT", "PREFERENCE", "EPISODE", "PROCEDURE"]}
          defaultValue={kind}
        />
      </Filters>
      {history && <History id={history} onClose={() => change({ history: undefined })} />}
      {text ? (
        <Loaded query={recalled}>
          {({ recall }) => (
            <>
              {table(recall.map(({ memory }) => memory))}
              {recall.length === RECALLED_MAX && (
                <p className="muted">These are the best {RECALLED_MAX} matches. Narrow the search to see others.</p>
              )}
            </>
          )}
        </Loaded>
      ) : (
        <Loaded query={listed}>
          {({ memories }) => (
            <>
              {table(memories.nodes)}
              <Pager page={memories} />
            </>
          )}
        </Loaded>
      )}
    </Page>
  );
}

function Changes({ memory }: { memory: ShownMemoryFragment }) {
  const { id, version } = memory;
  const correct: Submit = ({ text = "" }, key) => request(CorrectDocument, { id, text, key });
  return (
    <>
      <DialogButton label="Correct" title="Correct this memory" action={correct}>
        <TextArea label="Text" name="text" defaultValue={memory.text ?? ""} required />
        <p className="muted">The old text stays in its history.</p>
      </DialogButton>
      <DialogButton
        label="Forget"
        title="Forget this memory"
        submit="Forget for good"
        danger
        action={() => request(ForgetDocument, { id, version })}
      >
        <Value of={memory.text ?? ERASED} />
        <AlsoForgotten id={id} />
        <p>Its key is destroyed. This cannot be undone.</p>
      </DialogButton>
    </>
  );
}

function AlsoForgotten({ id }: { id: string }) {
  return (
    <Loaded query={useQuery(ForgetDryRunDocument, { id })}>
      {({ forgetDryRun: { totalCount, nodes } }) =>
        totalCount > 1 && (
          <>
            <p>Earlier versions and derived memories go with it: {totalCount - 1} in all.</p>
            <ul>
              {nodes.slice(1).map((other) => (
                <li key={other.id}>{other.text ?? ERASED}</li>
              ))}
              {totalCount > nodes.length && <li>{totalCount - nodes.length} more are not listed.</li>}
            </ul>
          </>
        )
      }
    </Loaded>
  );
}

function History({ id, onClose }: { id: string; onClose(): void }) {
  return (
    <Card
      title="History"
      actions={
        <button type="button" onClick={onClose}>
          Close
        </button>
      }
    >
      <Loaded query={useQuery(VersionsDocument, { id })}>
        {({ memory }) => (
          <Table
            rows={memory?.versions.nodes ?? []}
            wide="text"
            empty="It has been forgotten."
            columns={{
              text: ({ text }) => text ?? ERASED,
              status: ({ status }) => <Badge of={status} />,
              stored: ({ storedAt }) => <Time at={storedAt} />,
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}
