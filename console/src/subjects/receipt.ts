import { setOutcome } from "../actions/store.ts";
import type { ErasureReceiptFragment } from "../api/operations.ts";
import { counted } from "../components/format.ts";

/** Shows the receipt under an id that names nobody. */
export function showReceipt({
  erasure: { id, completedAt, tasks, memories },
}: {
  erasure: ErasureReceiptFragment;
}): undefined {
  const outcome = completedAt
    ? `Erased, with ${counted(tasks, "task")} and ${counted(memories, "memory", "memories")}.`
    : "The erasure has begun, and goes on by itself.";
  setOutcome(`receipt ${id}`, { title: "Erase", state: "done", text: `${outcome} Receipt ${id}`, stays: true });
}
