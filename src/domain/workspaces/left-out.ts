import { singleLine } from "../core/text.ts";
import type { Snapshot } from "./snapshot.ts";

/** A snapshot counts all the files that it leaves out, and names at most this many. */
export const LEFT_OUT_NAMED_MAX = 1000;

type Omissions = Pick<Snapshot, "skipped" | "leftOut">;

export function leftOutText({ path, bytes, limit }: { path: string; bytes: number; limit: string | null }): string {
  return `${singleLine(path, 300)} (${limit === null ? "cannot be read" : `${bytes} bytes, past limits.${limit}`})`;
}

/**
 * Combines what a scan left out with what earlier snapshots left out in another folder. After a rebuild, that is
 * whatever did not turn up in the new folder. A file stays listed until one of its name appears.
 */
export function withMissing(
  scan: Omissions & Pick<Snapshot, "files">,
  before: Snapshot | null,
  isRebuilt: boolean,
): Omissions {
  const here = new Set(scan.leftOut.map(({ path }) => path));
  const missing = (before?.leftOut ?? [])
    .filter(({ path, missing }) => (missing || isRebuilt) && !here.has(path) && !scan.files.has(path))
    .map((file) => ({ ...file, missing: true }));
  return {
    skipped: scan.skipped + missing.length,
    leftOut: [...scan.leftOut, ...missing].slice(0, LEFT_OUT_NAMED_MAX),
  };
}

/**
 * Gives a test for the paths that may hold files which the snapshot left out, so that a restore does not remove them.
 * It is undefined if the snapshot is complete.
 */
export function protectedPaths({ skipped, leftOut, files }: Snapshot): ((path: string) => boolean) | undefined {
  if (skipped === 0) return undefined;
  if (leftOut.length < skipped) return (path) => !files.has(path);
  // The folders that lead to a file are protected with it.
  const paths = new Set(
    leftOut.flatMap(({ path }) => path.split("/").map((_, index, parts) => parts.slice(0, index + 1).join("/"))),
  );
  return (path) => paths.has(path);
}
