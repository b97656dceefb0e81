import { type ComponentType, useContext, useRef } from "react";
import { Link, Redirect, Route, Switch, useLocation } from "wouter";
import { DialogHost, forgetDestroyed } from "../actions/dialog.tsx";
import { OutcomeTray } from "../actions/outcomes.tsx";
import { forgetActions } from "../actions/store.ts";
import { CallerContext, type Permission, usePermissions, useQuery, useSpansTenants } from "../api/hooks.ts";
import { refresh, useConnectionLost, useSubscription } from "../api/live.ts";
import { AnyTaskDocument, InboxCountDocument, TenantNamesDocument } from "../api/operations.ts";
import { switchToken } from "../api/session.ts";
import { Audit } from "../audit/audit.tsx";
import { Why } from "../audit/why.tsx";
import { BulkActions, BulkActionView } from "../bulk/bulk.tsx";
import { Compare } from "../compare/compare.tsx";
import { Boundary } from "../components/boundary.tsx";
import { Empty, NotFound, Page } from "../components/page.tsx";
import { Credentials } from "../credentials/credentials.tsx";
import icon from "../icon.svg";
import { Inbox } from "../inbox/inbox.tsx";
import { MemoryHistory } from "../memory/history.tsx";
import { Memories } from "../memory/memories.tsx";
import { Overview } from "../overview/overview.tsx";
import { useConfirmations } from "../own-data/confirmations.tsx";
import { OwnData } from "../own-data/own-data.tsx";
import { Subjects } from "../subjects/subjects.tsx";
import { Tasks } from "../tasks/list.tsx";
import { TaskView } from "../tasks/task.tsx";
import { TenantSwitch } from "../tenants/switch.tsx";
import { Tenants } from "../tenants/tenants.tsx";
import { Triggers } from "../triggers/triggers.tsx";
import { ThemeButton } from "./theme.tsx";

const VIEWS: [path: string, needs: Permission | "own data", view: ComponentType, label?: string][] = [
  ["/tasks", "follow", Tasks, "Tasks"],
  ["/tasks/:id", "follow", TaskView],
  ["/inbox", "inspect", Inbox, "Inbox"],
  ["/bulk", "inspect", BulkActions, "Bulk actions"],
  ["/bulk/:id", "inspect", BulkActionView],
  ["/audit", "inspect", Audit, "Audit"],
  ["/calls/:id", "inspect", Why],
  ["/subjects", "audit", Subjects, "Subjects"],
  ["/compare", "inspect", Compare, "Compare"],
  ["/memory", "recall", Memories, "Memory"],
  ["/memory/:id", "recall", MemoryHistory],
  ["/triggers", "inspect", Triggers, "Triggers"],
  ["/credentials", "inspect", Credentials, "Credentials"],
  ["/overview", "inspect", Overview, "Overview"],
  ["/tenants", "inspect", Tenants, "Tenants"],
  ["/me", "own data", OwnData, "My data"],
];

const REFRESH_MS = 300;

/** Any change to a task refreshes the page, at a pace that the server's answers set. An erasure refreshes the past too. */
function useRefreshing(): void {
  const state = useRef({ stale: false, erased: false, busy: false }).current;
  useSubscription(AnyTaskDocument, {}, async ({ tasksUpdated: { id, erased } }) => {
    if (erased) forgetDestroyed(id, "The task has been erased.");
    state.stale = true;
    state.erased ||= erased;
    if (state.busy) return;
    for (state.busy = true; state.stale; ) {
      const refreshes = [refresh(), state.erased && refresh("fixed")];
      Object.assign(state, { stale: false, erased: false });
      await Promise.all(refreshes);
      await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    }
    state.busy = false;
  });
}

function signOut(): void {
  forgetActions();
  switchToken(null);
}

const broken = ({ message }: Error) => (
  <Page title="This page cannot be shown">
    <Empty>{message}</Empty>
  </Page>
);

export function Frame() {
  const hasPermission = usePermissions();
  const { actor, roles, subject } = useContext(CallerContext);
  const may = (needs: Permission | "own data") => (needs === "own data" ? subject !== null : hasPermission(needs));
  const tenants = useQuery(TenantNamesDocument, useSpansTenants() ? {} : null, {
    fixed: true,
    everyMs: 30_000,
    anyTenant: true,
  }).data?.tenants;
  const toConfirm = useConfirmations().data?.toolCalls.totalCount ?? 0;
  const [path] = useLocation();
  const isLost = useConnectionLost();
  const counts = useQuery(InboxCountDocument, may("inspect") ? {} : null).data;
  const waiting = Object.values(counts ?? {}).reduce((sum, { totalCount }) => sum + totalCount, 0);
  const countOf: Record<string, number> = { "/inbox": waiting, "/me": toConfirm };
  useRefreshing();
  return (
    <div className="frame">
      <a className="skip" href="#main">
        Skip to the content
      </a>
      <header className="sidebar">
        <Link className="brand" href="/tasks">
          <img src={icon} alt="" width="22" height="22" /> Perdure
        </Link>
        <TenantSwitch names={tenants?.nodes.map(({ name }) => name) ?? []} />
        <nav aria-label="Views">
          {VIEWS.map(
            ([href, needs, , label]) =>
              label &&
              may(needs) &&
              (href !== "/tenants" || Boolean(tenants?.nodes.length)) && (
                <Link key={href} href={href} aria-current={`${path}/`.startsWith(`${href}/`) ? "page" : undefined}>
                  {label} {Boolean(countOf[href]) && <span className="count">{countOf[href]}</span>}
                </Link>
              ),
          )}
        </nav>
        <div className="caller">
          <span title={roles.join(", ")}>{actor}</span>
          <ThemeButton />
          <button type="button" className="quiet" onClick={signOut}>
            Sign out
          </button>
        </div>
      </header>
      <main id="main" tabIndex={-1}>
        <div role="status" className="connection">
          {isLost && <p className="notice warn">Reconnecting. What is shown may be out of date.</p>}
        </div>
        <Switch>
          <Route path="/">
            <Redirect to="/tasks" replace />
          </Route>
          {VIEWS.map(([pattern, needs, View]) => (
            <Route key={pattern} path={pattern}>
              {may(needs) ? (
                <Boundary key={path} fallback={broken}>
                  <View />
                </Boundary>
              ) : (
                <Page title="Not for this role">
                  <Empty>This token has the roles: {roles.join(", ")}.</Empty>
                </Page>
              )}
            </Route>
          ))}
          <Route>
            <NotFound>There is no such page.</NotFound>
          </Route>
        </Switch>
        <OutcomeTray />
        <DialogHost />
      </main>
    </div>
  );
}
