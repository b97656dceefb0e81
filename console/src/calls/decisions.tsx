import type { ReactNode } from "react";
import { DialogButton, type DialogProps } from "../actions/buttons.tsx";
import { Blocked, type Submit, useActionState } from "../actions/form.tsx";
import { usePermissions, useQuery } from "../api/hooks.ts";
import { ApiError, request } from "../api/http.ts";
import {
  ApproveDocument,
  CallNowDocument,
  type CallStateFragment,
  DenyDocument,
  type OpenCallFragment,
  type Resolution,
  ResolveDocument,
} from "../api/operations.ts";
import { Field, Select } from "../components/fields.tsx";
import { Notice } from "../components/page.tsx";
import { Facts, Fields, taskFacts } from "../components/values.tsx";
import { ArgumentFields, editedArguments } from "./argument-form.tsx";
import { callName, callNews } from "./call.tsx";

const RESOLUTIONS = { SUCCEEDED: "It happened", FAILED: "It did not happen" };

interface Shown {
  call: OpenCallFragment;
  warnings: ReactNode;
}

/** The decisions that the server says this person can make. */
export function Decisions({ call, warnings }: Shown) {
  const may = usePermissions();
  const { id, version, actions, approvalRefusal } = call;
  if (!may("decide")) return <p className="muted">An approver can decide this.</p>;
  const shown = { call, warnings };
  const comment = <Field label="Comment (optional)" name="comment" />;
  return (
    <div className="actions decide">
      {actions.includes("APPROVE") && (
        <Decision
          {...shown}
          label="Approve"
          primary
          send={(values) => request(ApproveDocument, { id, version, comment: values.comment })}
        >
          <Fields of={call.arguments} />
          {comment}
        </Decision>
      )}
      {actions.includes("EDIT") && (
        <Decision
          {...shown}
          label="Edit"
          submit="Approve as edited"
          send={(values, { typed }) =>
            request(ApproveDocument, { id, version, comment: values.comment, edited: editedArguments(call, typed) })
          }
        >
          <ArgumentFields call={call} />
          <p className="muted">An edit voids the approvals given so far.</p>
          {comment}
        </Decision>
      )}
      {actions.includes("DENY") && (
        <Decision
          {...shown}
          label="Deny"
          danger
          send={(values) => request(DenyDocument, { id, version, comment: values.comment })}
        >
          <Fields of={call.arguments} />
          {comment}
        </Decision>
      )}
      {actions.includes("RESOLVE") && (
        <Decision
          {...shown}
          label="Resolve"
          primary
          send={({ resolution, result }) =>
            request(ResolveDocument, { id, version, resolution: resolution as Resolution, result })
          }
        >
          <p>The call began, and its outcome is not known. Check in the system that it acts on.</p>
          <Fields of={call.arguments} />
          <Select
            label="What happened"
            name="resolution"
            any="Choose"
            options={{ ...RESOLUTIONS, ...(actions.includes("RETRY") && { RETRY: "It did not happen: run it again" }) }}
            required
          />
          <Field label="What to tell the model (optional)" name="result" />
        </Decision>
      )}
      {call.status === "AWAITING_APPROVAL" && !actions.includes("APPROVE") && (
        <span className="muted">{approvalRefusal ?? "You have approved."}</span>
      )}
    </div>
  );
}

interface DecisionProps extends Shown, Omit<DialogProps, "id" | "title" | "action"> {
  send(...sent: Parameters<Submit>): Promise<{ call: CallStateFragment }>;
}

/** A button whose dialog is bound to the version of the call that it showed. */
function Decision({ call, warnings, label, send, children, ...look }: DecisionProps) {
  // A comment still holds for a later version, but edited arguments and a resolution do not.
  const id = ["Approve", "Deny"].includes(label) ? `${label} ${call.id}` : `${label} ${call.id} ${call.version}`;
  return (
    <DialogButton
      {...look}
      id={id}
      label={label}
      title={`${label} ${callName(call)}`}
      action={(values, attempt) => decided(call, send(values, attempt))}
    >
      <UnlessChanged action={id} shown={call} />
      {warnings}
      <Facts of={taskFacts(call.task)} />
      {children}
    </DialogButton>
  );
}

const hasChanged = (shown: CallStateFragment, now: CallStateFragment) =>
  now.status !== shown.status || now.version !== shown.version;

const newsSince = (shown: CallStateFragment, now: CallStateFragment) =>
  now.status === shown.status
    ? `The call has changed since you opened this. Go back and look at it again. ${callNews(now)}`
    : `The call was settled in the meantime. ${callNews(now)}`;

/** Says what the decision led to or, if another came first, what that one did. */
async function decided(shown: CallStateFragment, answer: Promise<{ call: CallStateFragment }>) {
  try {
    const { call } = await answer;
    const isUnseen =
      call.status === "AWAITING_APPROVAL" &&
      call.approvalsGiven === 0 &&
      call.version > shown.version &&
      shown.status === call.status;
    const note = isUnseen
      ? " Your edit is stored, but the tool's schema has changed a value that you have not seen, so it is not your approval yet."
      : "";
    return { text: callNews(call) + note, link: { href: `/calls/${shown.id}`, label: "See the call." } };
  } catch (error) {
    if (!(error instanceof ApiError) || error.code !== "CONFLICT") throw error;
    const now = (await request(CallNowDocument, { id: shown.id }).catch(() => undefined))?.toolCall;
    throw now && hasChanged(shown, now) ? new Error(newsSince(shown, now)) : error;
  }
}

function UnlessChanged({ action, shown }: { action: string; shown: CallStateFragment }) {
  const now = useQuery(CallNowDocument, { id: shown.id }).data?.toolCall;
  const state = useActionState(action);
  if (!now || !hasChanged(shown, now)) return null;
  // A refusal says the same. After a lost answer, the change may be this person's own.
  return (
    <Blocked>
      {state !== "refused" && <Notice>{state === "unknown" ? callNews(now) : newsSince(shown, now)}</Notice>}
    </Blocked>
  );
}
