import type { ReactNode } from "react";
import { DialogButton } from "../actions/buttons.tsx";
import type { Submit } from "../actions/form.tsx";
import { Field } from "../components/fields.tsx";
import { showReceipt } from "./receipt.ts";

interface Props {
  id: string;
  title: string;
  what: "subject" | "tenant";
  name: string;
  erase(): Promise<Parameters<typeof showReceipt>[0]>;
  children: ReactNode;
}

/** Erases only once the name has been typed again. */
export function EraseByName({ id, title, what, name, erase, children }: Props) {
  const action: Submit = async ({ again }) => {
    if (again !== name) throw new Error(`That is not the ${what}'s name.`);
    return showReceipt(await erase());
  };
  return (
    <DialogButton id={id} label="Erase" title={title} submit="Erase for good" danger action={action}>
      <p>{children} This cannot be undone.</p>
      <Field label="The name again" name="again" autoComplete="off" required />
    </DialogButton>
  );
}
