import { diffLines, diffWords } from "diff";
import { asText, truncate } from "../../domain/core/text.ts";
import type { Difference } from "../../domain/forks/differences.ts";
import { indented } from "../core/output.ts";

const LINES_MAX = 20;

/** Formats differences as lines led by - or +. A long line is cut to the words around its first change. */
export function differencesText(differences: Difference[]): string {
  return differences
    .map(({ path, a, b }) => {
      const lines = changedLines(a === null ? "" : asText(a), b === null ? "" : asText(b));
      const rest = lines.length > LINES_MAX ? [`(${lines.length - LINES_MAX} more lines; --json has them)`] : [];
      return [path, ...[...lines.slice(0, LINES_MAX), ...rest].map((line) => indented(line))].join("\n");
    })
    .join("\n");
}

function changedLines(a: string, b: string): string[] {
  const parts = (
    diffLines(`${a}\n`, `${b}\n`, { timeout: 1000 }) ?? [
      { removed: true, added: false, value: a },
      { added: true, removed: false, value: b },
    ]
  ).filter((part) => part.added || part.removed);
  const [first] =
    parts.length === 2 ? (diffWords(parts[0]?.value ?? "", parts[1]?.value ?? "", { timeout: 1000 }) ?? []) : [];
  const skipped = first && !first.added && !first.removed ? Math.max(0, first.value.length - 60) : 0;
  return parts.flatMap(({ added, value }) =>
    `${skipped > 0 ? "…" : ""}${value.slice(skipped)}`
      .split("\n")
      .filter(Boolean)
      .map((line) => `${added ? "+" : "-"} ${truncate(line, 300)}`),
  );
}
