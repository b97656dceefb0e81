import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { addressOf, usePermissions, useShowsAllTenants, type Values } from "../api/hooks.ts";
import type { TaskKind, WaitReason } from "../api/operations.ts";
import { asText, count, goalText, humanize, isObject, shortId, visible } from "./format.ts";

const TONES: Record<string, string> = {
  good: "COMPLETED SUCCEEDED DONE CURRENT SAME PASSED ACTIVE",
  busy: "RUNNING QUEUED STOPPING",
  warn: "WAITING PAUSED AWAITING_APPROVAL IN_DOUBT BLOCKED CHANGED ONLY_A ONLY_B IRREVERSIBLE MARK",
  bad: "FAILED DENIED REGRESSED REACHED",
};

export function Badge({ of, children = humanize(of) }: { of: string; children?: ReactNode }) {
  const tone = Object.keys(TONES).find((name) => TONES[name]?.split(" ").includes(of)) ?? "";
  return <span className={`badge ${tone}`}>{children}</span>;
}

export const WAITS: Record<WaitReason, string> = {
  APPROVAL: "approval",
  INPUT: "a message",
  RESOLUTION: "a call in doubt",
  BUDGET: "budget",
  TIMER: "a timer",
  SIGNAL: "a signal",
  CHILDREN: "its children",
  CREDENTIAL: "a credential",
};

export const KINDS: Record<TaskKind, string> = {
  REAL: "Real",
  REHEARSAL: "Dry run",
  IMPORTED: "Imported",
  MEMORY: "Work on memory",
  OBSERVED: "Observed",
};

export const KindBadge = ({ of }: { of: TaskKind | null | undefined }) =>
  of && of !== "REAL" && <Badge of="MARK">{KINDS[of]}</Badge>;

/** Work that had no real effects is marked wherever its status is shown. */
export function TaskStatus({ task }: { task: { status: string; waitingFor: WaitReason[]; kind?: TaskKind } }) {
  const { status, waitingFor, kind } = task;
  const waits = waitingFor.map((reason) => WAITS[reason]).join(" and ");
  return (
    <span className="badges">
      <Badge of={status}>
        {status === "WAITING" && waits
          ? `Waiting for ${waits}`
          : `${humanize(status)}${waits && `, waiting for ${waits}`}`}
      </Badge>
      <KindBadge of={kind} />
    </span>
  );
}

const DATE = {
  year: "numeric",
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  timeZoneName: "short",
} as const;
const FORMATS = {
  date: new Intl.DateTimeFormat(undefined, DATE),
  clock: new Intl.DateTimeFormat(undefined, { timeStyle: "long", hourCycle: "h23" }),
};

/** A time with its zone, which is the browser's unless another is named. */
export function Time({ at, clock, timeZone }: { at: string | null | undefined; clock?: boolean; timeZone?: string }) {
  if (!at) return "–";
  const format = timeZone
    ? new Intl.DateTimeFormat(undefined, { ...DATE, timeZone })
    : FORMATS[clock ? "clock" : "date"];
  return (
    <time dateTime={at} title={at}>
      {format.format(new Date(at))}
    </time>
  );
}

export function TaskLink({
  id,
  at,
  children = <code>{shortId(id)}</code>,
}: {
  id: string;
  at?: number;
  children?: ReactNode;
}) {
  return <Link href={`/tasks/${id}${at === undefined ? "" : `?at=${at}`}`}>{children}</Link>;
}

export const GoalLink = ({ id, goal }: { id: string; goal: string | null }) => (
  <TaskLink id={id}>
    <span className="clamp">{goalText(goal).slice(0, 300)}</span>
  </TaskLink>
);

/** A link to something that is named in that tenant. Where all tenants are shown, following it chooses the tenant. */
export function TenantLink({
  tenant,
  path,
  values,
  children,
}: {
  tenant: string | null;
  path: string;
  values: Values;
  children: ReactNode;
}) {
  return useShowsAllTenants() && tenant !== null ? (
    <a href={addressOf(path, { ...values, tenant })}>{children}</a>
  ) : (
    <Link href={addressOf(path, values)}>{children}</Link>
  );
}

export function SubjectLink({ name, tenant }: { name: string; tenant: string | null }) {
  if (!usePermissions()("audit")) return name;
  return (
    <TenantLink tenant={tenant} path="/subjects" values={{ name }}>
      {name}
    </TenantLink>
  );
}

/** Says which task something is about, unless this is that task's own page. */
export function taskFacts(task: {
  id: string;
  goal: string | null;
  subject: string | null;
  tenant: string | null;
}): Record<string, ReactNode> {
  if (location.pathname === `/tasks/${task.id}`) return {};
  const { subject, tenant } = task;
  return {
    Task: <GoalLink {...task} />,
    Tenant: tenant,
    Subject: subject && <SubjectLink name={subject} tenant={tenant} />,
  };
}

/** How much of a limit is used. */
export function Meter({
  name,
  used,
  limit,
  show,
}: {
  name: string;
  used: number | null;
  limit: number | null;
  show(value: number): string;
}) {
  return (
    <div className={limit !== null && (used ?? 0) >= limit ? "meter bad" : "meter busy"}>
      <span>{name}</span>
      <span>
        {used === null && limit === null ? "Not known" : show(used ?? 0)}
        {limit !== null && ` of ${show(limit)}`}
      </span>
      {limit !== null && <progress aria-label={name} value={used ?? 0} max={limit} />}
    </div>
  );
}

const SHOWN_CHARS = 4000;

/** Any value, as text. A long one is cut until it is asked for. */
export function Value({ of, shown = SHOWN_CHARS }: { of: unknown; shown?: number }) {
  const [isWhole, setWhole] = useState(false);
  const text = visible(asText(of ?? null));
  const isCut = !isWhole && text.length > shown;
  return (
    <pre>
      {isCut ? `${text.slice(0, shown)}… ` : text}
      {isCut && (
        <button type="button" className="link" onClick={() => setWhole(true)}>
          Show all {count(text.length)} characters
        </button>
      )}
    </pre>
  );
}

export function Facts({ of }: { of: Record<string, ReactNode> }) {
  if (Object.keys(of).length === 0) return null;
  return (
    <dl className="facts">
      {Object.entries(of).map(
        ([name, value]) =>
          (value || value === 0) && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

/** An object's fields one by one, so that text in them reads as text. */
export function Fields({ of }: { of: unknown }) {
  if (!isObject(of) || Object.keys(of).length === 0) return <Value of={of} />;
  return (
    <Facts
      of={Object.fromEntries(Object.entries(of).map(([name, value]) => [name, <Value key={name} of={value} />]))}
    />
  );
}
