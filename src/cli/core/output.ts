import { once } from "node:events";
import { singleLine } from "../../domain/core/text.ts";

const CONTROLS = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Text from models, tools and users must not steer the terminal, so its control characters are shown as escapes. */
export function printable(text: string): string {
  return text
    .replaceAll("\r\n", "\n")
    .replace(CONTROLS, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function print(text = ""): void {
  process.stdout.write(`${printable(text)}\n`);
}

export function printNotice(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

/** Prints the data as JSON when asked to, and otherwise as text. */
export function printResult(options: { json?: boolean }, data: unknown, text: () => string): void {
  print(options.json ? JSON.stringify(data, null, 2) : text());
}

/** Prints each page as it comes, so that a list of any length fits in memory. As JSON, it is one array. */
export async function printPages<Item>(
  options: { json?: boolean },
  pages: AsyncIterable<Item[]>,
  lineOf: (item: Item) => string,
  none: string,
): Promise<void> {
  let count = 0;
  const textOf = (item: Item) =>
    options.json
      ? `${count++ === 0 ? "[" : ","}\n${JSON.stringify([item], null, 2).slice(2, -2)}`
      : `${lineOf(item)}\n`;
  let isEmpty = true;
  for await (const page of pages) {
    isEmpty &&= page.length === 0;
    if (!process.stdout.write(printable(page.map(textOf).join("")))) await once(process.stdout, "drain");
  }
  if (options.json) print(isEmpty ? "[]" : "\n]");
  else if (isEmpty) print(none);
}

export function oneLine(value: unknown, maxBytes = 100): string {
  return singleLine(typeof value === "string" ? value : (JSON.stringify(value) ?? ""), maxBytes);
}

export function indented(text: string, by = "  "): string {
  return text.replace(/^/gm, by).replace(/ +$/gm, "");
}

type Row = (string | null | undefined)[];

export function table(rows: Row[]): string {
  const widths =
    rows[0]?.map((_, column) => rows.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0)) ?? [];
  return rows
    .map((row) =>
      row
        .map((cell, column) => (cell ?? "").padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

/** Prints the rows under their heading, or `none` if there are no rows, or else the data as JSON. */
export function printTable(
  options: { json?: boolean },
  data: unknown,
  heading: string[],
  rows: Row[],
  none: string,
): void {
  printResult(options, data, () => (rows.length > 0 ? table([heading, ...rows]) : none));
}

/** Prints the records as a table with a column for each of these fields, or as JSON. */
export function printRecords(
  options: { json?: boolean },
  records: Record<string, unknown>[],
  fields: string[],
  none: string,
): void {
  const heading = fields.map((field) => field.replace(/[A-Z]/g, " $&").toUpperCase());
  const rows = records.map((record) => fields.map((field) => oneLine(record[field] ?? "", 120)));
  printTable(options, records, heading, rows, none);
}

/** Formats each title with its text below it. A title that has no text is left out. */
export function sectioned(sections: Record<string, string | false | null>): string {
  return Object.entries(sections)
    .flatMap(([title, body]) => (body ? [`${title}\n${indented(body)}`] : []))
    .join("\n\n");
}

/** Puts a column for the tenant after the first, if any of the items has one. There is a row for each item. */
export function withTenants(items: { tenant: string | null }[], heading: string[], rows: Row[]): [string[], Row[]] {
  if (items.every(({ tenant }) => tenant === null)) return [heading, rows];
  return [
    heading.toSpliced(1, 0, "TENANT"),
    rows.map((row, index) => row.toSpliced(1, 0, oneLine(items[index]?.tenant ?? ""))),
  ];
}
