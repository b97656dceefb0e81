import { z } from "zod";
import { cutToBytes, escapeRegExp } from "../core/text.ts";
import { taskTool } from "../task/builtin.ts";

export const READ_RESULT = taskTool(
  "Read more of an earlier tool call's result: a page from an offset, or the places that hold a text.",
  z.strictObject({
    call: z.string().describe("The call's id."),
    offset: z.int().min(0).optional(),
    search: z.string().min(1).max(200).optional(),
  }),
);

export const READ_HISTORY = taskTool(
  "Read what a request left out: a page from an offset, or the places that hold a text.",
  z.strictObject({
    part: z.string().max(80).describe('"messages", "state", or one that you were told of, such as "event 12".'),
    offset: z.int().min(0).optional(),
    search: z.string().min(1).max(200).optional(),
  }),
);

export const SEARCH_HISTORY = taskTool(
  "Search all of this task's messages, replies and results for a text, those that were summarised too. The newest come first.",
  z.strictObject({ text: z.string().min(1).max(200), offset: z.int().min(0).optional() }),
);

const AROUND_CHARS = 120;

/** Finds each occurrence of `sought`, ignoring case, and gives it with the text around it. */
export function* excerpts(text: string, sought: string, from = 0): Generator<{ offset: number; excerpt: string }> {
  const pattern = new RegExp(escapeRegExp(sought), "gi");
  pattern.lastIndex = from;
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    const end = pattern.lastIndex + AROUND_CHARS;
    yield {
      offset: match.index,
      excerpt: text
        .slice(Math.max(0, match.index - AROUND_CHARS), end)
        .replace(/\s+/g, " ")
        .toWellFormed(),
    };
    pattern.lastIndex = end - sought.length + 1;
  }
}

/** Gives one page of a text, or the matches of a search. The heading comes first, so that it survives a later cut. */
export function pageOf(
  text: string,
  { offset = 0, search }: Omit<z.infer<typeof READ_RESULT.input>, "call">,
  maxBytes: number,
): string {
  if (search === undefined) {
    const page = cutToBytes(text.slice(offset), maxBytes);
    const end = offset + page.length;
    return `[Characters ${offset} to ${end} of ${text.length}.${end < text.length ? ` The next offset is ${end}.` : ""}]\n${page}`;
  }
  let found = "";
  for (const { offset: at, excerpt } of excerpts(text, search, offset)) {
    const line = `\nAt ${at}: ${excerpt}`;
    if (found !== "" && Buffer.byteLength(found + line) > maxBytes)
      return `[There are more from the offset ${at}.]${found}`;
    found += line;
  }
  return found.trim() || "The result does not hold that text.";
}
