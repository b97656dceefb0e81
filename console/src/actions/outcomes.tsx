import { useEffect } from "react";
import { Link } from "wouter";
import { create } from "zustand";
import { dismiss, type Outcome, setOutcome, useActions } from "./store.ts";

/** The actions whose forms are on the screen, and show their own failures. */
const useFormsShown = create<Partial<Record<string, boolean>>>(() => ({}));

const TONES = { running: "busy", done: "good", refused: "bad", unknown: "bad" };
const DONE_SHOWN_MS = 15_000;

const hasFailed = (outcome: Outcome | undefined) => outcome?.state === "refused" || outcome?.state === "unknown";

function FailureText({ id, outcome: { state, text } }: { id: string; outcome: Outcome }) {
  const hasKey = useActions(({ drafts }) => drafts[id]?.key !== undefined);
  if (state === "refused") return `Not done. ${text}`;
  return `This may or may not have been done. ${text} ${hasKey ? "Sending it again unchanged does nothing twice." : "Look before you try again."}`;
}

/** The failure of an action, in its form. Once the form is gone, the tray shows it. */
export function FormFailure({ id }: { id: string }) {
  const outcome = useActions(({ outcomes }) => outcomes[id]);
  useEffect(() => {
    useFormsShown.setState({ [id]: true });
    return () => useFormsShown.setState({ [id]: false });
  }, [id]);
  if (!outcome || !hasFailed(outcome)) return null;
  return (
    <p className="notice bad" role="alert">
      <FailureText id={id} outcome={outcome} />{" "}
      <button type="button" className="link" onClick={() => dismiss(id)}>
        Dismiss
      </button>
    </p>
  );
}

/** What became of each action, whatever is on the page by then. A failure stays until it is dismissed. */
export function OutcomeTray() {
  const outcomes = useActions((actions) => actions.outcomes);
  const formsShown = useFormsShown();
  const all = Object.entries(outcomes).flatMap(([id, outcome]) => (outcome ? [{ id, outcome }] : []));
  return (
    <section className="tray" aria-label="Outcomes" aria-live="polite">
      {all
        .filter(({ id, outcome }) => outcome.state === "done" || !formsShown[id])
        .map((each) => (
          <TrayItem key={each.id} {...each} />
        ))}
    </section>
  );
}

function TrayItem({ id, outcome }: { id: string; outcome: Outcome }) {
  const { state, title, text, link, stays } = outcome;
  useEffect(() => {
    if (state !== "done" || stays) return undefined;
    const timer = setTimeout(() => setOutcome(id, undefined), DONE_SHOWN_MS);
    return () => clearTimeout(timer);
  }, [id, state, stays]);
  return (
    <div className={`notice ${TONES[state]}`} role={hasFailed(outcome) ? "alert" : "status"}>
      <p>
        {state === "done" ? text : `${title}: `}
        {state === "running" && "Waiting for the server…"}
        {hasFailed(outcome) && <FailureText id={id} outcome={outcome} />}{" "}
        {link && <Link href={link.href}>{link.label}</Link>}
      </p>
      {state !== "running" && (
        <button type="button" className="quiet" onClick={() => dismiss(id)}>
          Dismiss
        </button>
      )}
    </div>
  );
}
