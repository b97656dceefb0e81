import { usePermissions, useQuery } from "../api/hooks.ts";
import { InboxDocument } from "../api/operations.ts";
import { count, ERASED } from "../components/format.ts";
import { Card, Empty, Loaded, Page } from "../components/page.tsx";
import { Facts, Value } from "../components/values.tsx";
import { SendForm } from "../tasks/conversation.tsx";
import { BudgetDecision, CallDecision, GoalLink } from "./decisions.tsx";

export function Inbox() {
  const may = usePermissions();
  return (
    <Page title="Inbox" about="What waits for a person.">
      <div className="column">
        <Loaded query={useQuery(InboxDocument, {})}>
          {({ calls, questions, budgets }) => {
            const lists = [calls, questions, budgets];
            const more = lists.reduce((sum, { totalCount, nodes }) => sum + totalCount - nodes.length, 0);
            return (
              <>
                {lists.every(({ totalCount }) => totalCount === 0) && <Empty>Nothing is waiting for a person.</Empty>}
                {calls.nodes.map((call) => (
                  <CallDecision key={`${call.id} ${call.version}`} call={call} />
                ))}
                {questions.nodes.map(({ id, goal, question, questionRevision }) => (
                  <Card key={id} title="Waiting for an answer">
                    <div className="stack">
                      <Facts
                        of={{ Task: <GoalLink id={id} goal={goal} />, Question: <Value of={question ?? ERASED} /> }}
                      />
                      {may("converse") ? (
                        <SendForm id={id} question={questionRevision} label="Answer" />
                      ) : (
                        <p className="muted">An operator can answer this.</p>
                      )}
                    </div>
                  </Card>
                ))}
                {budgets.nodes.map((task) => (
                  <BudgetDecision key={task.id} task={task} />
                ))}
                {more > 0 && <Empty>{count(more)} more follow as these are decided.</Empty>}
              </>
            );
          }}
        </Loaded>
      </div>
    </Page>
  );
}
