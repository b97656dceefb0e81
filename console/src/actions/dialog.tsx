import { useEffect, useId, useRef } from "react";
import { usePathname, useSearch } from "wouter/use-browser-location";
import { create } from "zustand";
import { Form, type FormProps } from "./form.tsx";
import { dismiss, forgetTextsOf, setOutcome, useActions } from "./store.ts";

/** The open dialog, as it was when it was opened. It belongs to no view, so it stays when its button goes. */
export const useDialog = create<{ form?: FormProps }>(() => ({}));

/** Drops the drafts and the dialog of a task or a memory whose text has been destroyed, by whomever. */
export function forgetDestroyed(id: string, reason: string): void {
  forgetTextsOf(id);
  const { form } = useDialog.getState();
  if (!form?.id.includes(id)) return;
  useDialog.setState({ form: undefined });
  // An action that was sent has an outcome of its own.
  if (!useActions.getState().outcomes[form.id])
    setOutcome("destroyed", { title: form.title, state: "refused", text: reason });
}

export function DialogHost() {
  const { form } = useDialog();
  const address = usePathname() + useSearch();
  // biome-ignore lint/correctness/useExhaustiveDependencies: a dialog closes whenever the address changes
  useEffect(() => () => useDialog.setState({ form: undefined }), [address]);
  return form && <Dialog key={form.id} form={form} />;
}

function Dialog({ form }: { form: FormProps }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const back = useRef<HTMLButtonElement>(null);
  const heading = useId();
  useEffect(() => {
    dialog.current?.showModal();
    // A key that is still held from opening the dialog must not confirm it.
    if (document.activeElement?.matches("[type=submit]")) back.current?.focus();
  }, []);
  const close = () => dialog.current?.close();
  function onClose() {
    // The person has read a refusal. A doubt stays in the tray.
    if (useActions.getState().outcomes[form.id]?.state === "refused") dismiss(form.id);
    useDialog.setState((open) => (open.form === form ? { form: undefined } : open));
  }
  return (
    <dialog ref={dialog} aria-labelledby={heading} onClose={onClose}>
      <h2 id={heading}>{form.title}</h2>
      <Form
        {...form}
        onDone={close}
        beside={
          <button ref={back} type="button" onClick={close}>
            Back
          </button>
        }
      />
    </dialog>
  );
}
