import { Link, useParams } from "wouter";
import { ActionButton } from "../actions/buttons.tsx";
import { usePermissions, useQuery, useShowsAllTenants } from "../api/hooks.ts";
import { request } from "../api/http.ts";
import {
  BulkActionDocument,
  BulkActionsDocument,
  type BulkSummaryFragment,
  StopBulkActionDocument,
} from "../api/operations.ts";
import { count, counted } from "../components/format.ts";
import { Card, Loaded, NotFound, Page } from "../components/page.tsx";
import { Pager, usePaging } from "../components/paging.tsx";
import { Table, tenantColumn } from "../components/table.tsx";
import { Badge, Facts, Time } from "../components/values.tsx";
import { BULK_KINDS, conditionsText, ForwardPager, Outcomes } from "./shared.tsx";

/** An action's progress is no change to a task, so no subscription tells of it. */
const POLL = { everyMs: 1000 };

const titleOf = ({ kind, total }: BulkSummaryFragment) => `${BULK_KINDS[kind]}: ${counted(total, "task")}`;
const filterOf = ({ filter }: BulkSummaryFragment) => conditionsText(filter) || "All";

export function BulkActions() {
  const paging = usePaging();
  const showsTenants = useShowsAllTenants();
  return (
    <Page title="Bulk actions">
      <Loaded query={useQuery(BulkActionsDocument, paging.cursors, POLL)}>
        {({ bulkActions }) => (
          <>
            <Table<BulkSummaryFragment>
              rows={bulkActions.nodes}
              wide="filter"
              empty="There is none yet. To start one, filter the tasks and press “Change all”."
              columns={{
                action: (action) => <Link href={`/bulk/${action.id}`}>{titleOf(action)}</Link>,
                status: ({ status }) => <Badge of={status} />,
                filter: (action) => <span className="clamp">{filterOf(action)}</span>,
                ...tenantColumn(showsTenants, bulkActions.nodes, ({ tenant }) => tenant),
                changed: ({ changed }) => count(changed),
                failed: ({ failed }) => count(failed),
                by: ({ startedBy }) => startedBy,
                started: ({ startedAt }) => <Time at={startedAt} />,
              }}
            />
            <Pager page={bulkActions} paging={paging} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

export function BulkActionView() {
  const { id = "" } = useParams();
  const [may, paging] = [usePermissions(), usePaging()];
  const query = useQuery(BulkActionDocument, { id, after: paging.cursors.after }, POLL);
  const action = query.data?.bulkAction;
  if (action === null) return <NotFound>There is no bulk action {id}.</NotFound>;
  const stop = action?.status === "RUNNING" && may("steer") && (
    <ActionButton
      id={`stop ${id}`}
      label="Stop"
      action={() => request(StopBulkActionDocument, { id }).then(() => "The bulk action was told to stop.")}
    />
  );
  const about = action && (
    <>
      <Badge of={action.status} />
      <code>{id}</code>
    </>
  );
  return (
    <Page title={action ? titleOf(action) : "Bulk action"} about={about} actions={stop}>
      <Loaded query={query}>
        {() =>
          action && (
            <div className="stack">
              <Card title="Progress">
                <div className="stack">
                  <Progress {...action} />
                  <Facts
                    of={{
                      Filter: filterOf(action),
                      Limits: action.budget !== null && conditionsText(action.budget),
                      Reason: action.reason,
                      Tenant: action.tenant,
                      "Started by": action.startedBy,
                      Started: <Time at={action.startedAt} />,
                      Ended: action.endedAt && <Time at={action.endedAt} />,
                    }}
                  />
                </div>
              </Card>
              {action.unchanged.totalCount > 0 && (
                <Card title={`Not changed: ${counted(action.unchanged.totalCount, "task")}`}>
                  <Outcomes of={action.unchanged.nodes} />
                  <ForwardPager page={action.unchanged} paging={paging} />
                </Card>
              )}
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

function Progress({ total, changed, skipped, failed }: BulkSummaryFragment) {
  const handled = changed + skipped + failed;
  return (
    <div className="meter busy">
      <span>
        {count(changed)} changed, {count(skipped)} skipped, {count(failed)} failed
      </span>
      <span>
        {count(handled)} of {count(total)}
      </span>
      <progress aria-label="Tasks dealt with" value={handled} max={Math.max(total, 1)} />
    </div>
  );
}
