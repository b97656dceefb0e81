import type { ReactNode } from "react";
import { useState } from "react";
import { Link } from "wouter";
import { asText, count, humanize, shortId } from "./format.ts";

const TONES: Record<string, string> = {
  good: "COMPLETED SUCCEEDED DONE CURRENT SAME PASSED ACTIVE INTACT",
  busy: "RUNNING QUEUED",
  warn: "WAITING PAUSED AWAITING_APPROVAL IN_DOUBT BLOCKED CHANGED ONLY_A ONLY_B IRREVERSIBLE",
  bad: "FAILED DENIED REGRESSED",
};

export function Badge({ of, children = humanize(of) }: { of: string; children?: ReactNode }) {
  const tone = Object.keys(TONES).find((name) => TONES[name]?.split(" ").includes(of)) ?? "";
  return <span className={`badge ${tone}`}>{children}</span>;
}

export function TaskStatus({ task: { status, waitingFor } }: { task: { status: string; waitingFor: string[] } }) {
  const waits = waitingFor.join(", ").toLowerCase();
  return (
    <Badge of={status}>
      {status === "WAITING" ? `Waiting for ${waits}` : `${humanize(status)}${waits && `, waiting for ${waits}`}`}
    </Badge>
  );
}

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

export function Time({ at, clock }: { at: string | null | undefined; clock?: boolean }) {
  return at ? (
    <time dateTime={at} title={at}>
      {(clock ? CLOCK : DATE).format(new Date(at))}
    </time>
  ) : (
    "–"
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

const SHOWN_CHARS = 4000;

/** Any value, as text. A long one is cut until it is asked for. */
export function Value({ of, shown = SHOWN_CHARS }: { of: unknown; shown?: number }) {
  const [isWhole, setWhole] = useState(false);
  const text = asText(of ?? null);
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
  if (typeof of !== "object" || of === null || Array.isArray(of) || Object.keys(of).length === 0)
    return <Value of={of} />;
  return (
    <Facts
      of={Object.fromEntries(Object.entries(of).map(([name, value]) => [name, <Value key={name} of={value} />]))}
    />
  );
}
