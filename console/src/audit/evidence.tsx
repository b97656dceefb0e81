import type { ReactNode } from "react";
import { useState } from "react";
import { ActionButton } from "../actions/buttons.tsx";
import { download, request, saveFile } from "../api/http.ts";
import {
  SigningKeysDocument,
  type VerifiedFragment,
  VerifyLogDocument,
  VerifyTaskDocument,
} from "../api/operations.ts";
import { count, counted } from "../components/format.ts";
import { Card, Notice } from "../components/page.tsx";
import { Problems, Stamp } from "./last-verification.tsx";

type Check = () => Promise<{ verified: VerifiedFragment }>;

export function VerifyLog() {
  const check = (deep: boolean) => () => request(VerifyLogDocument, { deep });
  return (
    <Checks title="Verify the log" of="log" checks={{ Verify: check(false), "Verify with read models": check(true) }} />
  );
}

/** A damaged task can be verified, but not exported. */
export function Evidence({ id, isDamaged }: { id: string; isDamaged?: boolean }) {
  const [saved, setSaved] = useState<{ bundle: string; keys: string; save(): void }>();
  async function exportBundle() {
    const bundle = await download({ what: "bundle", task: id });
    // The export seals the log, which may have made the first key.
    const { signingKeys } = await request(SigningKeysDocument, {});
    const save = () =>
      saveFile(bundle.replace(/\.jsonl$/, ".pem"), new Blob(signingKeys.map(({ publicKey }) => publicKey)));
    setSaved({ bundle, keys: save(), save });
    return undefined;
  }
  const exports = (
    <>
      <ActionButton
        id={`report ${id}`}
        label="Export a report"
        action={async () => `Saved ${await download({ what: "report", task: id })}.`}
      />
      <ActionButton id={`bundle ${id}`} label="Export a bundle" action={exportBundle} />
    </>
  );
  return (
    <Checks
      title="Evidence"
      of={id}
      checks={{ Verify: () => request(VerifyTaskDocument, { id }) }}
      beside={!isDamaged && exports}
    >
      {saved && (
        <Notice tone="good">
          <p>The bundle was saved with the public keys that check it. This needs no server:</p>
          <pre>{`perdure verify --bundle ${saved.bundle} --key ${saved.keys}`}</pre>
          <button type="button" className="link" onClick={saved.save}>
            Save the keys again
          </button>
        </Notice>
      )}
    </Checks>
  );
}

function Checks({
  title,
  of,
  checks,
  beside,
  children,
}: {
  title: string;
  of: string;
  checks: Record<string, Check>;
  beside?: ReactNode;
  children?: ReactNode;
}) {
  const [verified, setVerified] = useState<VerifiedFragment>();
  async function verify(check: Check) {
    setVerified(undefined);
    setVerified((await check()).verified);
    return undefined;
  }
  return (
    <Card title={title}>
      <div className="stack">
        <p className="muted">Verifying checks each hash and each signed seal, in the log itself.</p>
        <div className="actions">
          {Object.entries(checks).map(([label, check]) => (
            <ActionButton key={label} id={`verify ${of}`} label={label} action={() => verify(check)} />
          ))}
          {beside}
        </div>
        {verified && <Verdict of={verified} />}
        {children}
      </div>
    </Card>
  );
}

function Verdict({ of: { ok, events, unsealedEvents, problems, mayHaveMore, timestamp } }: { of: VerifiedFragment }) {
  return (
    <div role="status" className={`notice ${ok ? "good" : "bad"}`}>
      {ok ? "Intact" : "Not intact"}: {counted(events, "event")} checked, {count(unsealedEvents)} not sealed yet.
      <Problems of={problems} />
      {timestamp && <Stamp of={timestamp} />}
      {mayHaveMore && <p>Only the first {problems.length} problems are listed.</p>}
    </div>
  );
}
