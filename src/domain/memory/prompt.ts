import { shownBytes } from "../agent/prompt/opening.ts";
import { ref } from "../agent/prompt/quoting.ts";
import { howToRead } from "../agent/prompt/readers.ts";
import type { RenderInput } from "../agent/prompt/render.ts";
import type { RenderLimits } from "../agent/prompt/step-messages.ts";
import type { Template } from "../agent/splice.ts";

/** Renders the recalled memories in the opening message of a request. */
export function memoryPieces(
  { task: { memory }, eventAt }: RenderInput,
  caps: RenderLimits,
): { pieces: Template[]; bytes: number } {
  if (!memory?.shownRevision) return { pieces: [], bytes: 0 };
  const { asData, note, quote } = caps.quoting;
  const recalled = eventAt(memory.shownRevision);
  const memories = (recalled?.type === "MemoriesRecalled" && recalled.content?.memories) || [];
  const readHint = howToRead(caps.readers, "recall", "no query") || " Ask before you rely on there being no more.";
  const shown = asData(
    "This is from your memory, and is all that you remember without a search",
    quote(ref(memory.shownRevision, "memories"), memories, caps.textBytes, () => readHint),
  );
  const notice = note(
    `Left out for lack of room: facts, preferences or procedures that you remember, at least ${memory.omitted} of them.${readHint}`,
  );
  return {
    pieces: [...(memory.shown.length > 0 ? [shown] : []), ...(memory.omitted > 0 ? [notice] : [])],
    bytes: Math.min(shownBytes(memories), caps.textBytes),
  };
}
