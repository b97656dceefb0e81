import { useEffect } from "react";
import { Link } from "wouter";
import { create } from "zustand";
import { type Outcome, setOutcome, useActions } from "./store.ts";

/** The actions whose forms are on the screen, and show their own failures. */
const useFormsShown = create<Partial<Record<string, boolean>>>(() => ({}));

const DONE_SHOWN_MS = 15_000;

const hasFailed = (outcome: Outcome | undefined) => outcome?.state === "refused" || outcome?.state === "unknown";

function failureText({ state, text }: Outcome): string {
  return state === "refused"
    ? `Not done. ${text}`
    : `This may or may not have been done. ${text} Trying again with the same input does nothing twice.`;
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
      {failureText(outcome)}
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
        .filter(({ id, outcome }) => outcome.state === "done" || (hasFailed(outcome) && !formsShown[id]))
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
    <div className={state === "done" ? "notice good" : "notice bad"} role={state === "done" ? "status" : "alert"}>
      <p>
        {state === "done" ? text : `${title}: ${failureText(outcome)}`}{" "}
        {link && <Link href={link.href}>{link.label}</Link>}
      </p>
      <button type="button" className="quiet" onClick={() => setOutcome(id, undefined)}>
        Dismiss
      </button>
    </div>
  );
}
