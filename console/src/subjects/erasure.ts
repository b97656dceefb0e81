import { useDialog } from "../actions/dialog.tsx";
import { forgetActions, setOutcome, useActions } from "../actions/store.ts";
import type { ErasureReceiptFragment } from "../api/operations.ts";
import { counted } from "../components/format.ts";

/** Drops all drafts, since any may quote what was erased, and shows the receipt under an id that names nobody. */
export function afterErasure({
  erasure: { id, completedAt, tasks, memories },
}: {
  erasure: ErasureReceiptFragment;
}): undefined {
  forgetActions();
  const outcome = completedAt
    ? `Erased, with ${counted(tasks, "task")} and ${counted(memories, "memory", "memories")}.`
    : "The erasure has begun, and goes on by itself.";
  setOutcome(`receipt ${id}`, { title: "Erase", state: "done", text: `${outcome} Receipt ${id}`, stays: true });
}

/** Drops the drafts and the dialog of a task that has been erased, by whomever. */
export function forgetTask(id: string): void {
  // This person's own erasure still waits for its receipt.
  if (useActions.getState().outcomes[`erase ${id}`]) return;
  forgetActions(id);
  const { form } = useDialog.getState();
  if (!form?.id.includes(id)) return;
  useDialog.setState({ form: undefined });
  setOutcome("erased meanwhile", { title: form.title, state: "refused", text: "The task has been erased." });
}
