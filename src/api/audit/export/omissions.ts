import type { Damage } from "../../../runtime/log/damage.ts";
import type { Records } from "./records.ts";

export const DAMAGE_HEADER = "Perdure-Damaged-Streams";

/**
 * Appends a record that names the damaged streams, if any, so that the file itself says that it is incomplete.
 * `damaged` grows while the pages are read, since the export may be the first to find one.
 */
export async function withOmissions(records: Records, format: "jsonl" | "csv", list: () => Promise<Damage[]>) {
  const damaged = await list();
  async function* pages() {
    yield* records.pages;
    for (const found of await list()) if (!damaged.some(({ stream }) => stream === found.stream)) damaged.push(found);
    if (damaged.length === 0) return;
    const [firstColumn = ""] = records.columns;
    yield format === "csv"
      ? damaged.map(({ stream, problem }) => ({ [firstColumn]: `Omitted: ${stream} is damaged (${problem})` }))
      : [{ omitted: damaged.map(({ stream, revision, problem }) => ({ stream, revision, problem })) }];
  }
  return { records: { ...records, pages: pages() }, damaged };
}
