import type { Instant } from "../../core/time.ts";
import { mayBeShortened, stateBar, wholeStateBar } from "../../task/state-bar.ts";
import { isStatePart } from "../request/message.ts";
import type { RenderInput } from "./input.ts";
import { quotingFor } from "./quoting.ts";
import type { Readers } from "./readers.ts";
import { howToRead } from "./readers.ts";

/**
 * Each request adds a state bar and leaves the earlier ones, so that it extends the request before it. To keep that
 * cheap, a long field that an earlier bar has in full is given by how it differs from there.
 */

/** A field up to this length is always given in full. */
const SHORT_CHARS = 160;
/** A field is given in full again once its last full form is this many bars back. */
const BARS_BACK_MAX = 20;
/** It is also given in full once this share of it has changed. */
const CHANGED_SHARE_MAX = 1 / 4;
const UNCHANGED = ": as last given in full";

/** A retry sends the same bar, and so the same request, unless that is older than providers keep their caches. */
const RETRY_KEEPS_BAR_MS = 300_000;

/** Renders the block that ends the next request. */
export function stateBlock(rendering: RenderInput, listMaxBytes: number, readers: Readers): string {
  const { task, agent, now } = rendering;
  const { around, escapeTags } = quotingFor(agent);
  const earlier = earlierBlocks(rendering);
  const unanswered = task.model.step === null ? earlier.shift() : undefined;
  const whole = wholeStateBar(task, now);
  const bar = mayBeShortened(whole, listMaxBytes) ? stateBar(task, now, listMaxBytes) : whole;
  const fields = fieldsOf(escapeTags(bar)).map((field) => shortened(field, earlier));
  if (bar !== whole)
    fields.push(`Left out: a part of the lists above.${howToRead(readers, "read_history", 'the part "state"')}`);
  const block = around("state").join(fields.join("\n"));
  const isRetry = unanswered !== undefined && task.conversation.unseen.length === 0;
  return isRetry && now - timeIn(unanswered) < RETRY_KEEPS_BAR_MS && gist(unanswered) === gist(block)
    ? unanswered
    : block;
}

/** The time that a state block shows, or NaN. */
export const timeIn = (block: string): Instant => Date.parse(/\nTime: (\S+)\n/.exec(block)?.[1] ?? "");

const gist = (block: string) => block.replace(/\n(Time|Last error): .*/g, "");

/** The latest blocks that the next request keeps, newest first. */
function earlierBlocks({ task: { context }, previous }: RenderInput): string[] {
  const entries = context.fresh || context.dropped.includes("state") ? [] : (previous?.entries ?? []);
  const blocks: string[] = [];
  for (let index = entries.length - 1; index > 0 && blocks.length < BARS_BACK_MAX; index--) {
    const last = entries[index]?.message.parts.at(-1);
    if (isStatePart(last)) blocks.push(last.text);
  }
  return blocks;
}

/** A field is a line, with the indented items that follow it. */
const fieldsOf = (text: string): string[] => text.split(/\n(?! )/);

function shortened(field: string, earlier: readonly string[]): string {
  if (field.length <= SHORT_CHARS) return field;
  const label = field.slice(0, field.indexOf(":"));
  let full: string | undefined;
  for (const block of earlier) {
    full ??= fieldsOf(block).find((each) => each.startsWith(`${label}:`) && !each.startsWith(label + UNCHANGED));
  }
  if (full === field) return label + UNCHANGED;
  const [[heading, ...items], [oldHeading, ...oldItems]] = [field.split("\n"), full?.split("\n") ?? []];
  // An item begins with its id. A list that has lost one is given in full.
  const idOf = (item: string) => item.trimStart().split(" ", 1)[0];
  const ids = new Set(items.map(idOf));
  const changed = items.filter((item) => !oldItems.includes(item)).join("\n");
  const isSmall = changed !== "" && changed.length <= field.length * CHANGED_SHARE_MAX;
  return heading === oldHeading && isSmall && oldItems.every((item) => ids.has(idOf(item)))
    ? `${label}${UNCHANGED}, but for these:\n${changed}`
    : field;
}
