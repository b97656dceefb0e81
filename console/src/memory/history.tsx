import { useParams } from "wouter";
import { useQuery } from "../api/hooks.ts";
import { VersionsDocument } from "../api/operations.ts";
import { ERASED } from "../components/format.ts";
import { Empty, Loaded, Page } from "../components/page.tsx";
import { Pager, usePaging } from "../components/paging.tsx";
import { Table } from "../components/table.tsx";
import { Badge, Facts, SubjectLink, TaskLink, Time } from "../components/values.tsx";
import { isShared } from "./changes.tsx";

/** A history has an address of its own, and takes its subject's name from the memory. */
export function MemoryHistory() {
  const { id = "" } = useParams();
  const paging = usePaging();
  return (
    <Page title="History of a memory">
      <Loaded query={useQuery(VersionsDocument, { id, ...paging.cursors }, { everyMs: 10_000 })}>
        {({ memory }) =>
          memory ? (
            <>
              <Facts
                of={{
                  Subject:
                    memory.subject === null ? (
                      isShared(memory) ? (
                        "All users"
                      ) : (
                        "None"
                      )
                    ) : (
                      <SubjectLink name={memory.subject} tenant={memory.tenant} />
                    ),
                  "Kept by": `The ${memory.owner.replace(":", " ")}`,
                  Key: memory.key,
                }}
              />
              <Table
                rows={memory.versions.nodes}
                wide="text"
                empty="There is no version on this page."
                columns={{
                  text: ({ text }) => text ?? ERASED,
                  status: ({ status }) => <Badge of={status} />,
                  from: ({ taskId }) => (taskId ? <TaskLink id={taskId} /> : "A caller"),
                  stored: ({ storedAt }) => <Time at={storedAt} />,
                }}
              />
              <Pager page={memory.versions} paging={paging} />
            </>
          ) : (
            <Empty>There is no such memory. It may have been forgotten.</Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
