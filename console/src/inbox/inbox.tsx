import type { ComponentType, ReactNode } from "react";
import { type Loading, useQuery } from "../api/hooks.ts";
import type { EndsFragment, TaskFilter } from "../api/operations.ts";
import { InboxCountDocument, OpenCallsDocument, WaitingTasksDocument } from "../api/operations.ts";
import { CallCard } from "../calls/card.tsx";
import { Empty, Loaded, Page } from "../components/page.tsx";
import { Pager, type Paging, usePaging } from "../components/paging.tsx";
import { CredentialCard } from "../credentials/requests.tsx";
import { BudgetCard, PausedCard, QuestionCard, type WaitingTask } from "./task-cards.tsx";

export function Inbox() {
  const counts = useQuery(InboxCountDocument, {}).data;
  return (
    <Page title="Inbox" about="What waits for a person, oldest first.">
      <div className="column">
        {counts && Object.values(counts).every(({ totalCount }) => totalCount === 0) && (
          <Empty>Nothing is waiting for a person.</Empty>
        )}
        <OpenCalls />
        <WaitingTasks list="questions" filter={{ asking: true }} card={QuestionCard} />
        <WaitingTasks list="budgets" filter={{ waitingFor: "BUDGET" }} card={BudgetCard} />
        <WaitingTasks list="credentials" filter={{ waitingFor: "CREDENTIAL" }} card={CredentialCard} />
        <WaitingTasks list="paused" filter={{ status: ["PAUSED"], pausedItself: true }} card={PausedCard} />
      </div>
    </Page>
  );
}

export function OpenCalls({ task }: { task?: string }) {
  const paging = usePaging("calls");
  return (
    <Cards query={useQuery(OpenCallsDocument, { task, ...paging.cursors })} paging={paging}>
      {(call) => <CallCard key={call.id} call={call} />}
    </Cards>
  );
}

function WaitingTasks({
  list,
  filter,
  card: Card,
}: {
  list: string;
  filter: TaskFilter;
  card: ComponentType<{ task: WaitingTask }>;
}) {
  const paging = usePaging(list);
  return (
    <Cards query={useQuery(WaitingTasksDocument, { filter, ...paging.cursors })} paging={paging}>
      {(task) => <Card key={task.id} task={task} />}
    </Cards>
  );
}

interface CardsProps<Item> {
  query: Loading<{ page: { nodes: Item[]; totalCount: number; pageInfo: EndsFragment } }>;
  paging: Paging;
  children(item: Item): ReactNode;
}

/** Most of these lists are empty, so one takes no room while it loads. */
function Cards<Item>({ query, paging, children }: CardsProps<Item>) {
  if (!query.data && !query.error) return <span className="loading" hidden />;
  return (
    <Loaded query={query}>
      {({ page }) => (
        <>
          {page.nodes.map(children)}
          <Pager page={page} paging={paging} />
        </>
      )}
    </Loaded>
  );
}
