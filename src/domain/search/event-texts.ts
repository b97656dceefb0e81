import { reasoningFields } from "../agent/events.ts";
import { parseExactJson } from "../core/json.ts";
import { exceededJsonLimit, MAX_JSON_LIMITS } from "../core/json-size.ts";
import type { Catalog, EventIn } from "../log/event-type.ts";
import type { TaskEvent } from "../task/events.ts";

/** The JSON under these fields comes from a caller, a model or a tool, so its keys are searchable text too. */
const FOREIGN = new Set([
  "arguments",
  "context",
  "input",
  "payload",
  "result",
  "state",
  "triggerState",
  "value",
  "values",
]);

/** These fields hold digests and sizes that the runtime wrote. */
const UNSEARCHED = new Set(["sent", "sha256", "bytes", "textBytes", "width", "height", "pages"]);

/** Matches a number such as 40.50, whose spelling is lost by parsing. */
const TRAILING_ZEROS = /(?<![\w.])\d{1,32}\.\d{0,32}0(?![\w.])/g;

/** Arguments are parsed, so that an escape does not become part of a word. Numbers keep their digits. */
const argumentsIn = (written: string) =>
  exceededJsonLimit(written, MAX_JSON_LIMITS)
    ? written
    : [parseExactJson(written) ?? written, written.match(TRAILING_ZEROS)];

/** The strings and numbers that a search finds an event by. With `call`, a reply's other calls are left out. */
export function* textsOf(event: EventIn<Catalog>, call?: number): Generator<string> {
  const { type, content } = event as TaskEvent;
  const searched =
    (type === "ModelReplied" || type === "ToolCallsRequested") && content
      ? [
          type === "ModelReplied" ? [content.text, reasoningFields(content)] : [],
          content.calls
            .filter((_each, index) => index === (call ?? index))
            .map(({ name, arguments: written }) => ({ name, arguments: argumentsIn(written) })),
        ]
      : content;
  const waiting: [value: unknown, isForeign: boolean][] = [[searched, false]];
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    const [value, isForeign] = next;
    if (typeof value === "string" || typeof value === "number") yield String(value);
    else if (Array.isArray(value)) for (const item of value) waiting.push([item, isForeign]);
    else if (typeof value === "object" && value !== null) {
      for (const [key, inner] of Object.entries(value)) {
        if (!isForeign && UNSEARCHED.has(key)) continue;
        if (isForeign && inner !== undefined) yield key;
        waiting.push([inner, isForeign || FOREIGN.has(key)]);
      }
    }
  }
}
