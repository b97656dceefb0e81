import type { Briefing } from "../agent/briefing.ts";
import { exceededJsonLimit, type JsonLimits } from "../core/json-size.ts";
import { truncate } from "../core/text.ts";

export const CHECK_DATA_MAX_BYTES = 1024 * 1024;

/** JSON that a trigger reads is kept as text if it exceeds these limits, since code that shows a briefing recurses. */
export const BRIEFING_JSON: JsonLimits = { jsonDepth: 256, jsonValues: 1_000_000 };

const LABEL = "The check found this";

/**
 * Turns the `data` of a heartbeat's check into a briefing. It throws on what JSON cannot hold, and on too much `data`
 * from a check that saves a state, since that state would skip what no run was given.
 */
export function briefingOfCheck(data: unknown, savesState = false): Briefing {
  if (data === undefined) return [];
  const text = typeof data === "string" ? data : (JSON.stringify(data) ?? "null");
  const bytes = Buffer.byteLength(text);
  if (bytes > CHECK_DATA_MAX_BYTES) {
    if (savesState)
      throw new Error(
        `its data has ${bytes} bytes, and ${CHECK_DATA_MAX_BYTES} are kept. Return a part, with a state that says where to go on.`,
      );
    const label = `The check found ${bytes} bytes. These are the first ${CHECK_DATA_MAX_BYTES}, and the rest is not kept`;
    return [{ label, value: truncate(text, CHECK_DATA_MAX_BYTES) }];
  }
  const isText = typeof data === "string" || exceededJsonLimit(text, BRIEFING_JSON) !== undefined;
  return [{ label: LABEL, value: isText ? text : JSON.parse(text) }];
}
