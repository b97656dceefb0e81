import type { ReactNode } from "react";
import { useEffect } from "react";
import { Link } from "wouter";
import type { Loading } from "../api/hooks.ts";
import type { ApiError } from "../api/http.ts";
import { useConnectionLost } from "../api/live.ts";

export function Page({
  title,
  about,
  actions,
  children,
}: {
  title: string;
  about?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}) {
  useEffect(() => {
    document.title = `${title.slice(0, 60)} · Perdure`;
  }, [title]);
  return (
    <>
      <div className="heading">
        <div>
          <h1>{title}</h1>
          {about && <div className="about">{about}</div>}
        </div>
        <div className="actions">{actions}</div>
      </div>
      {children}
    </>
  );
}

export function Card({ title, actions, children }: { title: ReactNode; actions?: ReactNode; children: ReactNode }) {
  return (
    <section className="card">
      <div className="heading">
        <h2>{title}</h2>
        <div className="actions">{actions}</div>
      </div>
      {children}
    </section>
  );
}

export const Empty = ({ children }: { children: ReactNode }) => <p className="empty">{children}</p>;

export const Notice = ({
  tone = "warn",
  children,
}: {
  tone?: "good" | "busy" | "warn" | "bad";
  children: ReactNode;
}) => <div className={`notice ${tone}`}>{children}</div>;

export const NotFound = ({ children }: { children: ReactNode }) => (
  <Page title="Not found">
    <Empty>
      {children} <Link href="/tasks">Go to the tasks.</Link>
    </Empty>
  </Page>
);

/** For an address whose filters or page cannot be used. */
export function BadAddress({ problem }: { problem: string }) {
  return (
    <p className="empty" role="alert">
      This address cannot be shown. {problem} <Link href={location.pathname}>Start again without its filters.</Link>
    </p>
  );
}

function Failure({ error }: { error: ApiError }) {
  if (location.search && ["BAD_USER_INPUT", "NOT_FOUND", "LIMIT_EXCEEDED"].includes(error.code))
    return <BadAddress problem={error.message} />;
  return (
    <p className="notice bad" role="alert">
      This could not be loaded. {error.message}
    </p>
  );
}

/** What was loaded before stays while the server is away. */
export function Loaded<Data>({
  query: { data, error },
  children,
}: {
  query: Loading<Data>;
  children(data: Data): ReactNode;
}) {
  const isLost = useConnectionLost();
  return (
    <>
      {error && !(isLost && data) && <Failure error={error} />}
      {data ? children(data) : !error && <p className="empty loading">Loading…</p>}
    </>
  );
}
