import type { ReactNode } from "react";
import { useEffect } from "react";
import type { Loading } from "../api/hooks.ts";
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

export const Failure = ({ error }: { error: Error | undefined }) =>
  error ? (
    <p className="notice bad" role="alert">
      {error.message}
    </p>
  ) : null;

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
      {!(isLost && data) && <Failure error={error} />}
      {data ? children(data) : !error && <p className="empty loading">Loading…</p>}
    </>
  );
}
