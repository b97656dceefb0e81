/** Computes once for each object, and keeps the result for as long as the object lives. The object must not change. */
export function memoize<Key extends object, Value extends NonNullable<unknown> | null>(compute: (key: Key) => Value) {
  const results = new WeakMap<Key, Value>();
  return (key: Key): Value => {
    let result = results.get(key);
    if (result === undefined) {
      result = compute(key);
      results.set(key, result);
    }
    return result;
  };
}
