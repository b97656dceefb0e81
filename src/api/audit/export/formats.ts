import { type Options, stringify } from "csv-stringify/sync";
import { asText } from "../../../domain/core/text.ts";
import { cleanText } from "../../../projections/engine/projection.ts";
import type { Records } from "./records.ts";

export async function* asJsonLines(pages: AsyncIterable<object | object[]>): AsyncGenerator<string> {
  for await (const page of pages)
    yield [page]
      .flat()
      .map((record) => `${JSON.stringify(record)}\n`)
      .join("");
}

/**
 * A spreadsheet runs a cell that begins like a formula, so an apostrophe goes before it. The library's
 * `escape_formulas` misses one that follows a space or a line feed.
 */
const asCell = (text: string) => cleanText(text).replace(/^(?=\s*[=+\-@＝＋－＠]|[\t\r\n])/, "'");
const isTexts = (value: unknown): value is string[] =>
  Array.isArray(value) && value.every((each) => typeof each === "string");

const CSV: Options = {
  record_delimiter: "windows",
  quoted_string: true,
  cast: {
    boolean: String,
    string: asCell,
    object: (value) => ({
      value: asCell(isTexts(value) ? value.join(", ") : asText(value)),
      quoted: true,
      quoted_empty: true,
    }),
  },
};

/** Starts with a byte order mark, because Excel would not read the file as UTF-8 without one. */
export async function* asCsv({ columns, pages }: Records): AsyncGenerator<string> {
  yield stringify([columns], { bom: true, record_delimiter: "windows" });
  for await (const page of pages) yield stringify(page, { ...CSV, columns });
}
