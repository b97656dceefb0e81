import type { FormEvent, MouseEvent, ReactNode } from "react";
import { createContext, useContext, useLayoutEffect, useState } from "react";
import type { Values } from "../api/hooks.ts";
import { TypedContext, valuesOf } from "../components/fields.tsx";
import { FormFailure } from "./outcomes.tsx";
import { type Attempt, perform, type Result, typeInto, useActions } from "./store.ts";

export type Submit = (values: Values, attempt: Attempt) => Result;

export interface FormProps {
  /**
   * Names the action and what it acts on. What is typed, and the outcome, are kept under it.
   * If it has a task's id in it, they go when that task is erased.
   */
  id: string;
  title: string;
  submit: string;
  action: Submit;
  danger?: boolean;
  children?: ReactNode;
}

const NOTHING: Values = {};

export const useTyped = (id: string): Values => useActions(({ drafts }) => drafts[id]?.typed ?? NOTHING);
export const useActionState = (id: string) => useActions(({ outcomes }) => outcomes[id]?.state);

/** The second click of a double click may land on whatever the first has put there. */
export const isSecondClick = ({ detail }: MouseEvent): boolean => detail > 1;

const BlockContext = createContext({ id: "", count(_change: (blocks: number) => number) {} });

export function Form({
  id,
  title,
  submit,
  action,
  danger,
  children,
  beside,
  onDone,
}: FormProps & { beside?: ReactNode; onDone?(): void }) {
  const typed = useTyped(id);
  const isRunning = useActionState(id) === "running";
  const [blocks, count] = useState(0);
  async function onSubmit(event: FormEvent<HTMLFormElement>) {
    event.preventDefault();
    const values = valuesOf(event.currentTarget);
    if (await perform(id, title, (attempt) => action(values, attempt))) onDone?.();
  }
  return (
    <form className="stack" onSubmit={onSubmit}>
      <TypedContext.Provider value={{ typed, type: (changes) => typeInto(id, changes) }}>
        <BlockContext.Provider value={{ id, count }}>{children}</BlockContext.Provider>
      </TypedContext.Provider>
      <FormFailure id={id} />
      <div className="actions">
        <button
          type="submit"
          className={danger ? "danger" : "primary"}
          disabled={isRunning || blocks > 0}
          onClick={(event) => isSecondClick(event) && event.preventDefault()}
        >
          {submit}
        </button>
        {beside}
        {isRunning && <span className="muted">Waiting for the server…</span>}
      </div>
    </form>
  );
}

/** While this is in a form, the form cannot be sent. Its children say why, unless the form's own action is the news. */
export function Blocked({ children }: { children?: ReactNode }) {
  const { id, count } = useContext(BlockContext);
  useLayoutEffect(() => {
    count((blocks) => blocks + 1);
    return () => count((blocks) => blocks - 1);
  }, [count]);
  return useActionState(id) !== "running" && children;
}
