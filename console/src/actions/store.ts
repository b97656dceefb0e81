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
  /** The idempotency key of an attempt that may have been carried out, and what was typed for it. */
  sent?: { typed: string; key: string };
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

export function typeInto(id: string, changes: Values): void {
  const draft = getState().drafts[id];
  setDraft(id, { ...draft, typed: { ...draft?.typed, ...changes } });
}

export const forgetActions = () => setState({ drafts: {}, outcomes: {} });

/** Takes up what this person left before the page was loaded. Nothing of another person's is kept. */
export function resumeActions(actor: string): void {
  if (getState().actor !== actor) setState({ actor, drafts: {}, outcomes: {} });
  for (const [id, outcome] of Object.entries(getState().outcomes)) {
    if (outcome?.state === "running")
      setOutcome(id, { ...outcome, state: "unknown", text: "The page was loaded again before the answer came." });
  }
}

export interface Attempt {
  /** It is the same for as long as the same input may have been carried out, so sending that again does nothing twice. */
  key: string;
  /** Only the fields that the person has changed, exactly as they typed them. */
  typed: Values;
}

/** An action that gives nothing shows its own success, for example by opening a page. */
export type Result = Promise<Done | string | undefined>;

/** Runs an action unless it is running, and records its outcome. Returns whether it succeeded. */
export async function perform(id: string, title: string, act: (attempt: Attempt) => Result): Promise<boolean> {
  if (getState().outcomes[id]?.state === "running") return false;
  const { typed = {}, sent } = getState().drafts[id] ?? {};
  const attempt = { typed: JSON.stringify(typed), key: randomKey() };
  const isRepeat = sent?.typed === attempt.typed;
  const { key } = isRepeat ? sent : attempt;
  setDraft(id, { typed, sent: { ...attempt, key } });
  setOutcome(id, { title, state: "running", text: "" });
  try {
    const done = await act({ key, typed });
    // What was typed while the action ran is the start of the next.
    if (getState().drafts[id]?.typed === typed) setDraft(id, undefined);
    setOutcome(id, done ? { title, state: "done", ...(typeof done === "string" ? { text: done } : done) } : undefined);
    return true;
  } catch (error) {
    const state = error instanceof ApiError && error.mayHaveActed ? "unknown" : "refused";
    setOutcome(id, { title, state, text: (error as Error).message });
    return false;
  } finally {
    refreshAll();
  }
}
