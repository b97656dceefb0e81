export { setTimeout as sleep } from "node:timers/promises";

/** A promise that a test settles when it chooses, to hold a model or a tool at a known point. */
export function gate() {
  let open = (_value = undefined) => {};
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

export function aborted(signal) {
  return new Promise((_resolve, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
}

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
