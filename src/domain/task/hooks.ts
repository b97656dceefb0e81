import { memoize } from "../core/memoize.ts";

const byName = memoize((_features: readonly object[]) => new Map<PropertyKey, unknown[]>());

/** What the features have under that name, in their order. That is asked many times for each event, so it is kept. */
export function hooksOf<F extends object, Name extends keyof F>(
  features: readonly F[],
  name: Name,
): NonNullable<F[Name]>[] {
  const known = byName(features);
  let hooks = known.get(name);
  if (!hooks) {
    hooks = features.map((feature) => feature[name]).filter((hook) => hook !== undefined && hook !== null);
    known.set(name, hooks);
  }
  return hooks as NonNullable<F[Name]>[];
}
