export async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))];
}

export const rounded = (value, digits = 1) => Number(value.toFixed(digits));

/** From 0 to 1, the same for a seed. */
export function randomFrom(seed) {
  let state = seed;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

/** For runs that each give the same named figures. */
export const medians = (runs) =>
  Object.fromEntries(
    Object.keys(runs[0]).map((name) => [
      name,
      percentile(
        runs.map((run) => run[name]),
        0.5,
      ),
    ]),
  );
