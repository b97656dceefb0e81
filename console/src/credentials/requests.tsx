import { useContext } from "react";
import { DialogButton } from "../actions/buttons.tsx";
import type { Submit } from "../actions/form.tsx";
import { CallerContext, usePermissions, useQuery, useSpansTenants } from "../api/hooks.ts";
import { request } from "../api/http.ts";
import { CredentialRequestsDocument, type CredentialRequestsQuery, SetCredentialDocument } from "../api/operations.ts";
import { Select } from "../components/fields.tsx";
import { Card } from "../components/page.tsx";
import { Facts, taskFacts } from "../components/values.tsx";
import type { WaitingTask } from "../inbox/task-cards.tsx";
import { ValueField } from "./credentials.tsx";

type Task = NonNullable<CredentialRequestsQuery["task"]>;

/** An end user is not told of a child's changes. For others, only a link that is shown for long has to be renewed. */
const EVERY_MS = { user: 3000, staff: 600_000 };

export const CredentialCard = ({ task }: { task: WaitingTask }) => <CredentialRequests id={task.id} about={task} />;

/** Shows each credential and consent that a task waits for, with the way to give it. */
export function CredentialRequests({ id, about }: { id: string; about?: WaitingTask }) {
  const everyMs = EVERY_MS[useContext(CallerContext).subject === null ? "staff" : "user"];
  const task = useQuery(CredentialRequestsDocument, { id }, { everyMs }).data?.task;
  return task?.credentialRequests.map(({ name, server, link }) => (
    <Card key={name} title={server ? `Waiting for consent: ${server}` : `Waiting for a credential: ${name}`}>
      <div className="stack">
        {about && <Facts of={taskFacts(about)} />}
        {server === null ? (
          <SetButton task={task} name={name} />
        ) : link ? (
          <p>
            <a href={link} target="_blank" rel="noreferrer">
              Sign in to {server} and give consent
            </a>
            . The task then goes on with that account.
          </p>
        ) : (
          <p className="muted">Somebody who may set its credentials can give that.</p>
        )}
      </div>
    </Card>
  ));
}

function SetButton({ task: { id, subject, tenant }, name }: { task: Task; name: string }) {
  const [may, spans, isUser] = [usePermissions(), useSpansTenants(), useContext(CallerContext).subject !== null];
  const holders = {
    ...(subject !== null && (isUser || may("steer")) && { subject: `The subject ${subject}` }),
    ...(tenant !== null && may("steer") && { tenant: `The tenant ${tenant}` }),
    ...(tenant === null && spans && may("administer") && { deployment: "The deployment" }),
  };
  const [nearest] = Object.keys(holders);
  if (!nearest) return <p className="muted">This token may not set it.</p>;
  const set: Submit = async ({ holder, value = "" }) => {
    await request(SetCredentialDocument, { name, value, tenant, subject: holder === "subject" ? subject : null });
    return `The credential ${name} was set.`;
  };
  return (
    <div className="actions decide">
      <DialogButton
        id={`set credential ${id} ${name}`}
        label="Set it"
        title={`Set ${name}`}
        submit="Set"
        primary
        action={set}
      >
        <Select label="Whose it is" name="holder" options={holders} defaultValue={nearest} />
        <ValueField />
      </DialogButton>
    </div>
  );
}
