import { type Done, forgetActions } from "../actions/store.ts";
import { dropAnswers } from "../api/live.ts";
import type { ErasureReceiptFragment } from "../api/operations.ts";
import { counted } from "../components/format.ts";

/** Drops all that this tab holds, since any of it may quote what was erased, and gives the receipt. */
export function afterErasure({
  erasure: { id, completedAt, tasks, memories },
}: {
  erasure: ErasureReceiptFragment;
}): Done {
  void dropAnswers();
  forgetActions();
  const outcome = completedAt
    ? `Erased, with ${counted(tasks, "task")} and ${counted(memories, "memory", "memories")}.`
    : "The erasure has begun, and goes on by itself.";
  return { text: `${outcome} Receipt ${id}`, stays: true };
}
