import { useContext } from "react";
import { DialogButton } from "../actions/buttons.tsx";
import { CallerContext, useQuery } from "../api/hooks.ts";
import { type ApiError, request } from "../api/http.ts";
import {
  type ConfirmationFragment,
  ConfirmationsDocument,
  ConfirmDocument,
  DeclineDocument,
} from "../api/operations.ts";
import { Field } from "../components/fields.tsx";
import { humanize } from "../components/format.ts";
import { Card, Notice } from "../components/page.tsx";
import { Facts, Fields, Time } from "../components/values.tsx";

/** A call may come from a child task, of whose changes an end user is not told. */
const EVERY_MS = 3000;

/** The calls that wait for the end user. For any other caller, nothing is asked. */
export function useConfirmations() {
  const isUser = useContext(CallerContext).subject !== null;
  return useQuery(ConfirmationsDocument, isUser ? {} : null, { everyMs: EVERY_MS });
}

/** Shows the calls that wait for the end user, in all their tasks or in one. */
export function Confirmations({ taskId }: { taskId?: string }) {
  const calls = useConfirmations().data?.toolCalls.nodes ?? [];
  return calls
    .filter((call) => (taskId ?? call.taskId) === call.taskId)
    .map((call) => <Confirmation key={call.id} call={call} />);
}

function explained(error: ApiError): never {
  throw error.code === "CONFLICT"
    ? new Error("This has changed or been settled since you opened it. Look at it again.")
    : error;
}

function Confirmation({ call }: { call: ConfirmationFragment }) {
  const { id, version, actions, requestedAt, expiresAt } = call;
  const name = humanize(call.tool);
  const confirm = async () => {
    const { status } = (await request(ConfirmDocument, { id, version }).catch(explained)).approveToolCall;
    return status === "AWAITING_APPROVAL"
      ? "You have confirmed it. It also needs an approver."
      : "You have confirmed it.";
  };
  return (
    <Card title={`Waiting for ${actions.includes("APPROVE") ? "your confirmation" : "an approver"}: ${name}`}>
      <div className="stack">
        {call.caution && <Notice tone="bad">{call.caution}</Notice>}
        <Facts of={{ Asked: <Time at={requestedAt} />, Expires: expiresAt && <Time at={expiresAt} /> }} />
        <div className="arguments">
          <Fields of={call.arguments} />
        </div>
        <div className="actions decide">
          {actions.includes("APPROVE") && (
            <DialogButton
              id={`confirm ${id} ${version}`}
              label="Confirm"
              title={`Confirm: ${name}`}
              primary
              action={confirm}
            >
              {call.caution && <Notice tone="bad">{call.caution}</Notice>}

              <Fields of={call.arguments} />
            </DialogButton>
          )}
          {actions.includes("DENY") && (
            <DialogButton
              id={`decline ${id}`}
              label="Decline"
              title={`Decline: ${name}`}
              danger
              action={({ comment }) =>
                request(DeclineDocument, { id, version, comment }).then(() => "You have declined it.", explained)
              }
            >
              <Fields of={call.arguments} />
              <Field label="What to tell the agent (optional)" name="comment" />
            </DialogButton>
          )}
        </div>
      </div>
    </Card>
  );
}
