import { asText } from "../../domain/text.ts";
import { cleanText } from "../../projections/projection.ts";
import type { Records } from "./records.ts";

export async function* asJsonLines(pages: AsyncIterable<object | object[]>): AsyncGenerator<string> {
  for await (const page of pages)
    yield [page]
      .flat()
      .map((record) => `${JSON.stringify(record)}\n`)
      .join("");
}

/** With a byte order mark, without which Excel does not read it as UTF-8. */
export async function* asCsv({ columns, pages }: Records): AsyncGenerator<string> {
  yield `\uFEFF${columns.join(",")}\r\n`;
  for await (const page of pages)
    yield page.map((record) => `${columns.map((column) => cellOf(Object(record)[column])).join(",")}\r\n`).join("");
}

/** A spreadsheet runs a cell that begins like a formula, so an apostrophe goes before it. */
function cellOf(value: unknown): string {
  if (value === null || value === undefined) return "";
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  const text = cleanText(
    Array.isArray(value) && value.every((each) => typeof each === "string") ? value.join(", ") : asText(value),
  );
  return `"${text.replace(/^(?=\s*[=+\-@＝＋－＠]|[\t\r\n])/, "'").replaceAll('"', '""')}"`;
}
