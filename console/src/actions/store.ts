import { create } from "zustand";
import { createJSONStorage, persist } from "zustand/middleware";
import type { Values } from "../api/hooks.ts";
import { ApiError } from "../api/http.ts";
import { refreshAll } from "../api/live.ts";
import { randomKey } from "../components/format.ts";

/**
 * What a person has typed and what became of their actions, by the action's id. It is kept outside the views, and in
 * the tab's storage, so that neither new data nor a reload can take it away.
 */

export interface Done {
  text: string;
  link?: { href: string; label: string };
  /** Whether it stays until it is dismissed, as a receipt must. */
  stays?: boolean;
}

export interface Outcome extends Done {
  title: string;
  state: "running" | "done" | "refused" | "unknown";
}

interface Draft {
  typed: Values;
  /** The idempotency key of an attempt that may have been carried out. It lasts while that doubt is shown. */
  key?: string;
}

interface Actions {
  actor: string;
  drafts: Partial<Record<string, Draft>>;
  outcomes: Partial<Record<string, Outcome>>;
}

export const useActions = create(
  persist<Actions>(() => ({ actor: "", drafts: {}, outcomes: {} }), {
    name: "perdure.actions",
    storage: createJSONStorage(() => sessionStorage),
  }),
);

const { getState, setState } = useActions;

const setDraft = (id: string, draft: Draft | undefined) =>
  setState(({ drafts }) => ({ drafts: { ...drafts, [id]: draft } }));

export const setOutcome = (id: string, outcome: Outcome | undefined) =>
  setState(({ outcomes }) => ({ outcomes: { ...outcomes, [id]: outcome } }));

const trimmed = (typed: Values) => JSON.stringify(Object.entries(typed).map(([name, text]) => [name, text?.trim()]));

/** A form is locked while its action runs, so what it shows is what was sent. */
export function typeInto(id: string, changes: Values): void {
  if (getState().outcomes[id]?.state === "running") return;
  const { typed: before = {}, key } = getState().drafts[id] ?? {};
  const typed = { ...before, ...changes };
  setDraft(id, { typed, key: trimmed(typed) === trimmed(before) ? key : undefined });
}

/** Whatever the person does next is a new action, and not a repeat of this one. */
export function dismiss(id: string): void {
  const draft = getState().drafts[id];
  if (draft) setDraft(id, { typed: draft.typed });
  setOutcome(id, undefined);
}

export const forgetActions = () => setState({ drafts: {}, outcomes: {} });

/** Drops what may quote the text of something, from the actions whose ids have its id. A doubt quotes none, and stays. */
export function forgetTextsOf(part: string): void {
  const { drafts, outcomes } = getState();
  for (const id of Object.keys(drafts)) if (id.includes(part)) setDraft(id, undefined);
  for (const [id, outcome] of Object.entries(outcomes))
    if (id.includes(part) && outcome?.state === "refused") setOutcome(id, undefined);
}

/** Takes up what this person left before the page was loaded. Nothing of another person's is kept. */
export function resumeActions(actor: string): void {
  if (getState().actor !== actor) setState({ actor, drafts: {}, outcomes: {} });
  for (const [id, outcome] of Object.entries(getState().outcomes)) {
    if (outcome?.state === "running")
      setOutcome(id, { ...outcome, state: "unknown", text: "The page was loaded again before the answer came." });
  }
}

export interface Attempt {
  /** Gives an idempotency key. After a lost answer it is the same one, until the input changes. */
  key(): string;
  /** Only the fields that the person has changed, exactly as they typed them. */
  typed: Values;
}

/** An action that gives nothing shows its own success, for example by opening a page. */
export type Result = Promise<Done | string | undefined>;

/** Runs an action unless it is running, and records its outcome. Returns whether it succeeded. */
export async function perform(id: string, title: string, act: (attempt: Attempt) => Result): Promise<boolean> {
  const earlier = getState().outcomes[id]?.state;
  if (earlier === "running") return false;
  const { typed = {}, key: earlierKey } = getState().drafts[id] ?? {};
  function key(): string {
    const chosen = earlierKey ?? randomKey();
    setDraft(id, { typed, key: chosen });
    return chosen;
  }
  setOutcome(id, { title, state: "running", text: "" });
  try {
    const done = await act({ key, typed });
    setDraft(id, undefined);
    setOutcome(id, done ? { title, state: "done", ...(typeof done === "string" ? { text: done } : done) } : undefined);
    return true;
  } catch (error) {
    const { message } = error as Error;
    // A repeat may be refused just because the first attempt was carried out, unless the server has looked at its key.
    const isSettled = earlierKey !== undefined && !(error instanceof ApiError && error.code !== "CONFLICT");
    if (error instanceof ApiError && error.mayHaveActed) setOutcome(id, { title, state: "unknown", text: message });
    else if (earlier === "unknown" && !isSettled)
      setOutcome(id, {
        title,
        state: "unknown",
        text: `The first attempt got no answer, and the next was refused. ${message}`,
      });
    else setOutcome(id, { title, state: "refused", text: message });
    return false;
  } finally {
    refreshAll();
  }
}
