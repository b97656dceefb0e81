import { type ReactNode, useContext, useEffect, useState } from "react";
import { DialogButton } from "../actions/buttons.tsx";
import { forgetDestroyed } from "../actions/dialog.tsx";
import { Blocked } from "../actions/form.tsx";
import { type Loading, useQuery } from "../api/hooks.ts";
import { type ApiError, request } from "../api/http.ts";
import {
  type AffectedFragment,
  CorrectDocument,
  CorrectDryRunDocument,
  ForgetDocument,
  ForgetDryRunDocument,
  MemoryExistsDocument,
  type ShownMemoryFragment,
} from "../api/operations.ts";
import { TextArea, TypedContext } from "../components/fields.tsx";
import { counted, ERASED, humanize, truncate } from "../components/format.ts";
import { Loaded, Notice } from "../components/page.tsx";
import { Pager, type Paging, useLocalPaging } from "../components/paging.tsx";
import { Value } from "../components/values.tsx";

type Props = { memory: ShownMemoryFragment };

export const isShared = ({ kind, subject }: ShownMemoryFragment): boolean => kind === "PROCEDURE" && subject === null;

function explained(error: ApiError): never {
  throw error.code === "CONFLICT"
    ? new Error("The memory has been changed, forgotten or put under a legal hold since you opened this.")
    : error;
}

export function Changes({ memory }: Props) {
  const { id, version, text, held } = memory;
  return (
    <>
      <DialogButton
        id={`correct ${id}`}
        label="Correct"
        title="Correct this memory"
        action={(values, { key }) =>
          request(CorrectDocument, { id, text: values.text ?? "", key: key() }).then(
            () => "The memory was corrected.",
            explained,
          )
        }
      >
        <CloseIfGone id={id} />
        <Reach memory={memory} />
        <TextArea
          label="Text"
          name="text"
          defaultValue={text ?? ""}
          hint="The old text stays in its history."
          required
        />
        <AlsoOvertaken memory={memory} />
      </DialogButton>
      {held ? (
        <span className="muted">Under a legal hold</span>
      ) : (
        <ForgetButton
          id={id}
          action={() => request(ForgetDocument, { id, version }).then(() => "The memory was forgotten.", explained)}
        >
          <Reach memory={memory} />
          <Value of={text ?? ERASED} />
          <AlsoForgotten memory={memory} />
        </ForgetButton>
      )}
    </>
  );
}

export function ForgetButton({ id, action, children }: { id: string; action(): Promise<string>; children: ReactNode }) {
  return (
    <DialogButton
      id={`forget ${id}`}
      label="Forget"
      title="Forget this memory"
      submit="Forget for good"
      danger
      action={action}
    >
      <CloseIfGone id={id} />
      {children}
      <p>This cannot be undone.</p>
    </DialogButton>
  );
}

export function CloseIfGone({ id }: { id: string }) {
  const isGone = useQuery(MemoryExistsDocument, { id }, { everyMs: 10_000 }).data?.memory === null;
  useEffect(() => {
    if (isGone) forgetDestroyed(id, "The memory has been forgotten or erased.");
  }, [id, isGone]);
  return null;
}

/** Whom a change reaches beyond the agent and the subject that it is listed under. */
function Reach({ memory }: Props) {
  const [kind, name] = memory.owner.split(":");
  return (
    <>
      {isShared(memory) && <Notice>This procedure is shared by all users, so the change is for all of them.</Notice>}
      {kind === "space" && (
        <Notice>It is in the space {name}, so the change is for every agent that reads that space.</Notice>
      )}
    </>
  );
}

function AlsoForgotten({ memory: { id } }: Props) {
  const paging = useLocalPaging();
  return (
    <Affected
      query={useQuery(ForgetDryRunDocument, { id, ...paging.cursors }, { fixed: true })}
      paging={paging}
      except={id}
    >
      {(total) =>
        total > 1
          ? `${counted(total - 1, "other memory goes", "other memories go")} with it:`
          : "No other memory goes with it."
      }
    </Affected>
  );
}

/** What a correction affects depends on its text, which is asked about once the typing has rested this long. */
const REST_MS = 300;

function AlsoOvertaken({ memory }: Props) {
  const text = useContext(TypedContext).typed.text?.trim();
  const [rested, rest] = useState(text);
  useEffect(() => {
    const timer = setTimeout(rest, REST_MS, text);
    return () => clearTimeout(timer);
  }, [text]);
  const paging = useLocalPaging();
  const query = useQuery(CorrectDryRunDocument, rested ? { id: memory.id, text: rested, ...paging.cursors } : null, {
    fixed: true,
  });
  if (!text || text === memory.text) return <Blocked />;
  return (
    <Affected query={text === rested ? query : { ...query, data: undefined }} paging={paging}>
      {(total) =>
        total > 0
          ? `Prompts will no longer show ${counted(total, "other memory that rests", "other memories that rest")} on the old text:`
          : "No other memory rests on the old text."
      }
    </Affected>
  );
}

interface AffectedProps {
  query: Loading<{ page: AffectedFragment }>;
  paging: Paging;
  except?: string;
  children(total: number): ReactNode;
}

/** The form cannot be sent before this list has been shown. */
function Affected({ query, paging, except, children }: AffectedProps) {
  return (
    <>
      {!query.data && <Blocked />}
      <Loaded query={query}>
        {({ page }) => (
          <div>
            <p>{children(page.totalCount)}</p>
            <ul>
              {page.nodes
                .filter(({ id }) => id !== except)
                .map(({ id, kind, status, text }) => (
                  <li key={id}>
                    <b>{status === "SUPERSEDED" ? "Earlier version" : humanize(kind)}:</b>{" "}
                    {truncate(text ?? ERASED, 300)}
                  </li>
                ))}
            </ul>
            <Pager page={page} paging={paging} />
          </div>
        )}
      </Loaded>
    </>
  );
}
