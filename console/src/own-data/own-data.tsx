import { useContext } from "react";
import { ActionButton, DialogButton } from "../actions/buttons.tsx";
import type { Submit } from "../actions/form.tsx";
import { forgetActions } from "../actions/store.ts";
import { CallerContext, useAgents, useQuery } from "../api/hooks.ts";
import { download, request } from "../api/http.ts";
import {
  CorrectDocument,
  EraseDocument,
  ForgetDocument,
  OwnMemoriesDocument,
  type OwnMemoriesQuery,
} from "../api/operations.ts";
import { Field, TextArea } from "../components/fields.tsx";
import { ERASED } from "../components/format.ts";
import { Card, Loaded, Page } from "../components/page.tsx";
import { Pager, usePaging } from "../components/paging.tsx";
import { Table } from "../components/table.tsx";
import { Badge, Time, Value } from "../components/values.tsx";
import { HeldCredentials } from "../credentials/credentials.tsx";
import { CloseIfGone, ForgetButton } from "../memory/changes.tsx";
import { showReceipt } from "../subjects/receipt.ts";
import { Confirmations } from "./confirmations.tsx";

type Memory = OwnMemoriesQuery["memories"]["nodes"][number];

/** What an end user can see and decide about their own data. */
export function OwnData() {
  const subject = useContext(CallerContext).subject ?? "";
  const exportAll = async () => `Saved ${await download({ what: "subject", subject })}.`;
  const erase: Submit = async ({ again }) => {
    if (again?.toLowerCase() !== "erase") throw new Error('Type "erase" to go on.');
    const receipt = await request(EraseDocument, { subject });
    forgetActions();
    return showReceipt(receipt);
  };
  const actions = (
    <>
      <ActionButton id="export my data" label="Export my data" action={exportAll} />
      <DialogButton id="erase my data" label="Erase my data" submit="Erase for good" danger action={erase}>
        <p>
          The text of your conversations, and all that is remembered about you, is destroyed. Open tasks are cancelled.
          This cannot be undone.
        </p>
        <Field label='Type "erase" to go on' name="again" autoComplete="off" required />
      </DialogButton>
    </>
  );
  return (
    <Page title="My data" about="What waits for your decision, and what is remembered about you." actions={actions}>
      <Confirmations />
      {useAgents().map((agent) => (
        <Remembered key={agent} agent={agent} />
      ))}
      <HeldCredentials />
    </Page>
  );
}

function Remembered({ agent }: { agent: string }) {
  const paging = usePaging(agent);
  const query = useQuery(OwnMemoriesDocument, { agent, ...paging.cursors }, { everyMs: 10_000 });
  return (
    <Card title={`What ${agent} remembers`}>
      <Loaded query={query}>
        {({ memories }) => (
          <>
            <Table<Memory>
              rows={memories.nodes}
              wide="memory"
              empty="Nothing is remembered about you."
              columns={{
                memory: ({ text }) => text ?? ERASED,
                kind: ({ kind }) => <Badge of={kind} />,
                when: ({ occurredAt }) => <Time at={occurredAt} />,
                actions: (memory) => <Changes {...memory} />,
              }}
            />
            <Pager page={memories} paging={paging} />
          </>
        )}
      </Loaded>
    </Card>
  );
}

function Changes({ id, version, text }: Memory) {
  const correct: Submit = (values, { key }) =>
    request(CorrectDocument, { id, text: values.text ?? "", key: key() }).then(() => "The memory was corrected.");
  const forget = () => request(ForgetDocument, { id, version }).then(() => "The memory was forgotten.");
  return (
    <div className="actions">
      <DialogButton id={`correct ${id}`} label="Correct" title="Correct this memory" action={correct}>
        <CloseIfGone id={id} />
        <TextArea label="Text" name="text" defaultValue={text ?? ""} required />
      </DialogButton>
      <ForgetButton id={id} action={forget}>
        <Value of={text ?? ERASED} />
        <p>Its earlier versions, and the memories that could repeat it, go with it.</p>
      </ForgetButton>
    </div>
  );
}
