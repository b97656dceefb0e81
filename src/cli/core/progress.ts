import { printNotice } from "./output.ts";

const PROGRESS_MS = 2000;

/** Gives the function that tells of long work on standard error, now and then. */
export function progressPrinter(): (text: string) => void {
  let shownAt = performance.now();
  return (text) => {
    if (performance.now() - shownAt < PROGRESS_MS) return;
    shownAt = performance.now();
    printNotice(text);
  };
}
