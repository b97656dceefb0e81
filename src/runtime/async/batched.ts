const BATCH_MAX = 1000;

/** Lookups that are asked for in the same moment share one call. Nothing is kept afterwards. */
export function batched<Value>(
  load: (keys: string[]) => Promise<Map<string, Value>>,
): (key: string) => Promise<Value | undefined> {
  let open: { keys: string[]; found: Promise<Map<string, Value>> } | undefined;
  return async (key) => {
    if (!open || open.keys.length === BATCH_MAX) {
      const keys: string[] = [];
      const found = new Promise((resolve) => setImmediate(resolve)).then(() => {
        if (open?.keys === keys) open = undefined;
        return load(keys);
      });
      open = { keys, found };
    }
    open.keys.push(key);
    return (await open.found).get(key);
  };
}
