import { useDialog } from "./dialog.tsx";
import { type FormProps, isSecondClick, useActionState } from "./form.tsx";
import { type Attempt, perform, type Result } from "./store.ts";

interface ActionProps {
  id: string;
  label: string;
  title?: string;
  action(attempt: Attempt): Result;
  disabled?: boolean;
}

/** A button for an action that needs no confirmation. Never put its opposite in the same place. */
export function ActionButton({ id, label, title = label, action, disabled }: ActionProps) {
  const isRunning = useActionState(id) === "running";
  return (
    <button
      type="button"
      disabled={disabled || isRunning}
      onClick={(event) => isSecondClick(event) || perform(id, title, action)}
    >
      {label}
    </button>
  );
}

export type DialogProps = Omit<FormProps, "title" | "submit"> & {
  label: string;
  title?: string;
  submit?: string;
  primary?: boolean;
};

/** A button that opens a form. */
export function DialogButton({ label, title = label, submit = label, primary, ...form }: DialogProps) {
  return (
    <button
      type="button"
      className={primary ? "primary" : undefined}
      onClick={(event) => isSecondClick(event) || useDialog.setState({ form: { ...form, title, submit } })}
    >
      {label}
    </button>
  );
}
