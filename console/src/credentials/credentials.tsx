import { useContext } from "react";
import { DialogButton } from "../actions/buttons.tsx";
import type { Submit } from "../actions/form.tsx";
import { CallerContext, usePermissions, useQuery, useShowsAllTenants } from "../api/hooks.ts";
import { request } from "../api/http.ts";
import {
  CredentialsDocument,
  type CredentialsQuery,
  RemoveCredentialDocument,
  SetCredentialDocument,
} from "../api/operations.ts";
import { Field } from "../components/fields.tsx";
import { Filtered } from "../components/filters.tsx";
import { Card, Loaded, Page } from "../components/page.tsx";
import { Table } from "../components/table.tsx";
import { Time } from "../components/values.tsx";

type Credential = CredentialsQuery["credentials"][number];

export function Credentials() {
  return (
    <Page title="Credentials" about="A task uses its subject's, else its tenant's, else the deployment's.">
      <Filtered filters={{ subject: { label: "Subject" } }} submit="Show">
        {({ subject }) => <HeldCredentials subject={subject} />}
      </Filtered>
    </Page>
  );
}

/** The credentials of a subject, or else of the chosen tenant or the deployment. An end user is shown their own. */
export function HeldCredentials({ subject }: { subject?: string | undefined }) {
  const [may, isAll, isUser] = [usePermissions(), useShowsAllTenants(), useContext(CallerContext).subject !== null];
  const whose = isUser ? "Your" : subject ? `${subject}'s` : isAll ? "The deployment's" : "The tenant's";
  const mayChange = isUser || may(isAll && !subject ? "administer" : "steer");
  const query = useQuery(CredentialsDocument, { subject });
  const set: Submit = ({ name = "", value = "" }) =>
    request(SetCredentialDocument, { name, value, subject }).then(() => `The credential ${name} was set.`);
  const setButton = (
    <DialogButton id={`set credential ${subject}`} label="Set a credential" submit="Set" action={set}>
      <Field label="Name" name="name" hint="One that has this name already is replaced." required />
      <ValueField />
    </DialogButton>
  );
  return (
    <Card title={`${whose} credentials`} actions={mayChange && setButton}>
      <Loaded query={query}>
        {({ credentials }) => (
          <Table<Credential>
            rows={credentials}
            wide="name"
            empty="There is none."
            columns={{
              name: ({ name }) => <code>{name}</code>,
              set: ({ setAt }) => <Time at={setAt} />,
              ...(mayChange && { actions: ({ name }) => <RemoveButton name={name} subject={subject} /> }),
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

export const ValueField = () => (
  <Field label="Value" name="value" type="password" autoComplete="new-password" required />
);

function RemoveButton({ name, subject }: { name: string; subject: string | undefined }) {
  const remove = () => request(RemoveCredentialDocument, { name, subject }).then(() => `${name} was removed.`);
  return (
    <DialogButton
      id={`remove credential ${subject} ${name}`}
      label="Remove"
      title={`Remove ${name}`}
      danger
      action={remove}
    >
      <p>
        {name.startsWith("mcp:")
          ? "A task that needs this server then waits for a new consent."
          : "A task that needs it then uses the tenant's or the deployment's, or waits if there is none."}
      </p>
    </DialogButton>
  );
}
