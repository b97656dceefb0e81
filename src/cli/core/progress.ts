import { printNotice } from "./output.ts";

const PROGRESS_MS = 2000;

/** Returns a function that prints progress on standard error, at most once in each interval. */
export function progressPrinter(): (text: string) => void {
  let shownAt = performance.now();
  return (text) => {
    if (performance.now() - shownAt < PROGRESS_MS) return;
    shownAt = performance.now();
    printNotice(text);
  };
}
