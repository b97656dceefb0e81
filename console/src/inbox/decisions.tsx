import { useContext } from "react";
import { Link } from "wouter";
import { CallerContext, usePermissions } from "../api/hooks.ts";
import { request } from "../api/http.ts";
import type { OpenCallFragment, Resolution, SpendingFragment } from "../api/operations.ts";
import { ApproveDocument, DenyDocument, RaiseDocument, ResolveDocument } from "../api/operations.ts";
import { DialogButton } from "../components/buttons.tsx";
import { ERASED, jsonFrom } from "../components/format.ts";
import type { Submit } from "../components/forms.tsx";
import { Field, Form, Select, TextArea } from "../components/forms.tsx";
import { Card } from "../components/page.tsx";
import { Badge, Facts, Fields, TaskLink, Time } from "../components/values.tsx";
import { Spending } from "../tasks/state.tsx";

export const GoalLink = ({ id, goal }: { id: string; goal: string | null }) => (
  <TaskLink id={id}>
    <span className="clamp">{goal?.slice(0, 300) ?? ERASED}</span>
  </TaskLink>
);

/** Give it a key that holds the call's version, so that a form never outlives the arguments that it showed. */
export function CallDecision({ call }: { call: OpenCallFragment }) {
  const may = usePermissions();
  const me = useContext(CallerContext).actor;
  const given = call.approvals.filter(({ approved, version }) => approved && version === call.version);
  const isDoubt = call.status === "IN_DOUBT";
  const what = call.undoes ? `undo ${call.tool}` : call.tool;
  return (
    <Card
      title={
        isDoubt ? `In doubt: ${what}` : `Waiting for approval: ${what}, ${given.length} of ${call.approversNeeded}`
      }
      actions={call.effect && <Badge of={call.effect} />}
    >
      <div className="stack">
        {call.caution && <p className="notice warn">{call.caution}</p>}
        <Facts
          of={{
            Task: <GoalLink {...call.task} />,
            Subject: call.task.subject,
            Asked: (
              <>
                <Time at={call.requestedAt} />, by {call.task.agent}. <Link href={`/calls/${call.id}`}>Why</Link>
              </>
            ),
            Expires: call.expiresAt && !isDoubt && <Time at={call.expiresAt} />,
            "Approved by": given
              .map(({ actor, onBehalfOf, comment }) => `${onBehalfOf ?? actor}${comment ? ` (${comment})` : ""}`)
              .join(", "),
            Cause: call.error,
          }}
        />
        <div className="arguments">
          <Fields of={call.arguments} />
        </div>
        {!may("decide") ? (
          <p className="muted">An approver can decide this.</p>
        ) : isDoubt ? (
          <ResolveForm call={call} />
        ) : (
          <ApproveForm call={call} hasApproved={given.some(({ actor }) => actor === me)} />
        )}
      </div>
    </Card>
  );
}

function ApproveForm({
  call: { id, version, tool, caution, arguments: asked },
  hasApproved,
}: {
  call: OpenCallFragment;
  hasApproved: boolean;
}) {
  const approve: Submit = async ({ comment, edited }) =>
    request(ApproveDocument, { id, version, comment, edited: jsonFrom("The arguments", edited) });
  const comment = <Field label="Comment (optional)" name="comment" />;
  return (
    <div className="actions decide">
      {hasApproved ? (
        <span className="muted">You have approved.</span>
      ) : (
        <DialogButton label="Approve" title={`Approve ${tool}`} primary action={approve}>
          {caution && <p className="notice warn">{caution}</p>}
          <Fields of={asked} />
          {comment}
        </DialogButton>
      )}
      <DialogButton
        label="Edit"
        title={`Edit ${tool}`}
        submit="Approve as edited"
        action={(values, key) => approve({ ...values, edited: values.edited ?? "" }, key)}
      >
        <TextArea label="Arguments" name="edited" rows={10} defaultValue={JSON.stringify(asked, null, 2)} required />
        <p className="muted">An edit voids the approvals given so far.</p>
        {comment}
      </DialogButton>
      <DialogButton
        label="Deny"
        title={`Deny ${tool}`}
        danger
        action={(values) => request(DenyDocument, { id, comment: values.comment })}
      >
        {comment}
      </DialogButton>
    </div>
  );
}

const RESOLUTIONS: Record<Resolution, string> = {
  SUCCEEDED: "It happened",
  FAILED: "It did not happen",
  RETRY: "It did not happen: run it again",
};

function ResolveForm({ call: { id, version } }: { call: OpenCallFragment }) {
  return (
    <Form
      submit="Resolve"
      action={({ resolution, result }) =>
        request(ResolveDocument, { id, version, resolution: resolution as Resolution, result })
      }
    >
      <p>The call began, and its outcome is not known. Check in the system that it acts on.</p>
      <Select label="What happened" name="resolution" any="Choose" options={RESOLUTIONS} required />
      <Field label="What to tell the model (optional)" name="result" />
    </Form>
  );
}

export function BudgetDecision({ task }: { task: SpendingFragment }) {
  const may = usePermissions();
  const { id, usage, budget } = task;
  const used = { steps: usage.steps, tokens: usage.totalTokens, usd: usage.costUsd ?? 0, seconds: usage.seconds };
  const spent = (["steps", "tokens", "usd", "seconds"] as const).filter(
    (name) => used[name] >= (budget[name] ?? Infinity),
  );
  const raise: Submit = (values) =>
    request(RaiseDocument, { id, budget: Object.fromEntries(spent.map((name) => [name, Number(values[name])])) });
  return (
    <Card title="Waiting for budget">
      <div className="stack">
        <Facts of={{ Task: <GoalLink {...task} /> }} />
        <Spending task={task} />
        {spent.length === 0 ? (
          <p className="muted">
            Its own budget is not spent. A spend cap, or what its children have reserved, holds it.
          </p>
        ) : !may("steer") ? (
          <p className="muted">An operator can raise it.</p>
        ) : (
          <Form submit="Raise the budget" action={raise}>
            {spent.map((name) => (
              <Field
                key={name}
                label={`New limit of ${name}`}
                name={name}
                type="number"
                step={name === "usd" ? "any" : 1}
                min={name === "usd" ? used.usd : Math.floor(used[name]) + 1}
                defaultValue={name === "usd" ? 2 * used.usd : Math.ceil(2 * used[name])}
                required
              />
            ))}
          </Form>
        )}
      </div>
    </Card>
  );
}
