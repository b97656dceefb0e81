import type { ReactNode } from "react";
import { useEffect, useId, useRef, useState } from "react";
import { useAction } from "../api/hooks.ts";
import type { Submit } from "./forms.tsx";
import { Form } from "./forms.tsx";
import { Failure } from "./page.tsx";

export function ActionButton({ action, children }: { action(): Promise<unknown>; children: ReactNode }) {
  const { run, busy, error } = useAction(action);
  return (
    <>
      <button type="button" disabled={busy} onClick={() => run()}>
        {children}
      </button>
      <Failure error={error} />
    </>
  );
}

interface DialogProps {
  label: string;
  title?: string;
  submit?: string;
  action: Submit;
  primary?: boolean;
  danger?: boolean;
  children: ReactNode;
}

/** A button that opens a form. */
export function DialogButton({ label, title = label, submit = label, action, primary, danger, children }: DialogProps) {
  const [isOpen, setOpen] = useState(false);
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  const close = () => dialog.current?.close();
  useEffect(() => {
    if (isOpen) dialog.current?.showModal();
  }, [isOpen]);
  return (
    <>
      <button type="button" className={primary ? "primary" : undefined} onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && (
        <dialog ref={dialog} aria-labelledby={heading} onClose={() => setOpen(false)}>
          <h2 id={heading}>{title}</h2>
          <Form
            submit={submit}
            danger={danger}
            action={(values, key) => action(values, key).then(close)}
            beside={
              <button type="button" onClick={close}>
                Back
              </button>
            }
          >
            {children}
          </Form>
        </dialog>
      )}
    </>
  );
}
