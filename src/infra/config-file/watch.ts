import { once } from "node:events";
import { dirname, extname, relative } from "node:path";
import { watch } from "chokidar";
import { CONFIG_ENDINGS } from "./file.ts";

const SETTLE_MS = 100;
const FOLDERS_DEEP = 3;
const SOURCE_ENDINGS = [...CONFIG_ENDINGS, ".cjs", ".cts"];

/** Calls back, one call at a time, when the config or a source file near it changes. Returns a function that stops. */
export async function watchConfig(file: string, onChange: () => Promise<void>): Promise<() => Promise<void>> {
  const root = dirname(file);
  const watcher = watch(root, {
    depth: FOLDERS_DEEP,
    ignoreInitial: true,
    ignorePermissionErrors: true,
    ignored: (path, stats) =>
      path !== file &&
      (/(^|[\\/])(\.|node_modules($|[\\/]))/.test(relative(root, path)) ||
        (stats?.isFile() === true && !SOURCE_ENDINGS.includes(extname(path)))),
  });
  let timer: NodeJS.Timeout | undefined;
  let reloading = Promise.resolve();
  watcher.on("error", () => {});
  watcher.on("all", (event) => {
    if (event.endsWith("Dir")) return;
    clearTimeout(timer);
    timer = setTimeout(() => {
      reloading = reloading.then(onChange);
    }, SETTLE_MS);
  });
  await once(watcher, "ready");
  return () => {
    clearTimeout(timer);
    return watcher.close();
  };
}
