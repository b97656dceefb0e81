import type { ReactNode } from "react";
import { Link } from "wouter";
import type { CallHistoryFragment, CallStateFragment, ToolCallStatus } from "../api/operations.ts";
import { Differences } from "../components/differences.tsx";
import { ERASED, humanize, isObject, personOf, visible } from "../components/format.ts";
import { Notice } from "../components/page.tsx";
import { Badge, Time } from "../components/values.tsx";

/** How a tool call reads, wherever it is shown. */

export const callName = ({ tool, undoes }: Pick<CallStateFragment, "tool" | "undoes">): string =>
  undoes ? `the undo of ${tool}` : tool;

export const CallLink = ({ id, children }: { id: string; children: ReactNode }) => (
  <Link href={`/calls/${id}`}>{children}</Link>
);

/** A status alone would suggest a real effect that still stands, so it never comes without its labels. */
export function CallBadges({ call: { status, labels } }: { call: Pick<CallStateFragment, "status" | "labels"> }) {
  return (
    <span className="badges">
      <Badge of={labels.length > 0 && status === "SUCCEEDED" ? "" : status}>{humanize(status)}</Badge>
      <CallLabels of={labels} />
    </span>
  );
}

export const CallLabels = ({ of }: { of: string[] }) =>
  of.map((label) => (
    <Badge key={label} of="MARK">
      {label === "edited" ? "Result edited" : humanize(label)}
    </Badge>
  ));

export const voteCount = ({ approvalsGiven, approversNeeded, awaitsSubject }: CallStateFragment): string =>
  `${approvalsGiven} of ${approversNeeded}${awaitsSubject ? ", for the user to confirm" : ""}`;

/** Such as "fin1 approved, fin2 denied". An approval of an earlier attempt says so. */
export function votesText({ approvals, version }: CallStateFragment, withComments = false): string {
  return approvals
    .map((vote) => {
      const comment = withComments && vote.comment ? ` (“${vote.comment}”)` : "";
      return `${personOf(vote)} ${vote.approved ? "approved" : "denied"}${vote.version < version ? " an earlier attempt" : ""}${comment}`;
    })
    .join(", ");
}

const STATES: Record<Exclude<ToolCallStatus, "AWAITING_APPROVAL">, string> = {
  PENDING: "is cleared to run",
  RUNNING: "is running",
  SUCCEEDED: "has run",
  FAILED: "has failed",
  DENIED: "will not run",
  IN_DOUBT: "is in doubt",
  CANCELLED: "was cancelled with its task",
};

/** Who decided what, and where the call stands. */
export function callNews(call: CallStateFragment): string {
  const { status } = call;
  const state = status === "AWAITING_APPROVAL" ? `waits for approval, with ${voteCount(call)}` : STATES[status];
  const votes = votesText(call);
  return `${votes && `${votes}. `}${call.undoes ? "The undo of" : "The call to"} ${call.tool} ${state}.`;
}

/** Each change to the arguments, from what to what, and the approvals that no longer count. */
export function CallChanges({ call: { edits, voidedApprovals } }: { call: CallHistoryFragment }) {
  if (edits.length + voidedApprovals.length === 0) return null;
  return (
    <Notice>
      {edits.map((edit, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: edits are only ever added
        <div key={index}>
          {personOf(edit)} edited the arguments on <Time at={edit.at} />.
          <ul>
            {changesBetween(edit.before, edit.after).map((change) => (
              <li key={change.path}>{edit.after === null ? ERASED : <Change {...change} />}</li>
            ))}
          </ul>
        </div>
      ))}
      {voidedApprovals.length > 0 && (
        <p>
          The earlier approval by {new Intl.ListFormat("en").format(new Set(voidedApprovals.map(personOf)))} is void.
        </p>
      )}
    </Notice>
  );
}

interface ChangeAt {
  path: string;
  a: unknown;
  b: unknown;
}

const SHORT_CHARS = 120;

function Change({ path, a, b }: ChangeAt) {
  const [was = "nothing", is = "nothing"] = [JSON.stringify(a), JSON.stringify(b)];
  if (was.length + is.length <= SHORT_CHARS) return visible(`${path}: from ${was} to ${is}`);
  return <Differences of={[{ path, a: a ?? null, b: b ?? null }]} />;
}

function changesBetween(a: unknown, b: unknown, path = ""): ChangeAt[] {
  if (!isObject(a) || !isObject(b)) return JSON.stringify(a) === JSON.stringify(b) ? [] : [{ path, a, b }];
  const [was, is] = [new Map(Object.entries(a)), new Map(Object.entries(b))];
  return [...new Set([...was.keys(), ...is.keys()])].flatMap((key) =>
    changesBetween(was.get(key), is.get(key), path ? `${path}.${key}` : key),
  );
}
