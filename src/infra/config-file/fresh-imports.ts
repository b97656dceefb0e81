import { createRequire, register } from "node:module";
import { sep } from "node:path";
import { pathToFileURL } from "node:url";
import { isModuleNamespaceObject } from "node:util/types";
import { packageFile } from "../core/package.ts";
import { SetupError } from "../core/setup-error.ts";

/**
 * Node.js never runs a module twice under one URL, and the config's loader leaves JavaScript files to it. These hooks
 * give the user's files another URL for each load. They run on a thread of their own, hence the text and the shared counter.
 */
const HOOKS = `
  let loads, own;
  export const initialize = (data) => void ({ loads, own } = data);
  export async function resolve(specifier, context, next) {
    const resolved = await next(specifier, context);
    const { url } = resolved;
    if (!url.startsWith("file:") || url.includes("/node_modules/") || url.startsWith(own)) return resolved;
    const fresh = new URL(url);
    fresh.searchParams.set("perdure-load", Atomics.load(loads, 0));
    return { ...resolved, url: fresh.href };
  }`;

let loads: Int32Array | undefined;

/** Makes the next import of each file run it anew, but for packages and Perdure itself. Throws if one would stay as it was. */
export function forgetImports(): void {
  const own = packageFile("dist") + sep;
  const { cache } = createRequire(import.meta.url);
  const required = Object.keys(cache).filter(
    (file) => !file.includes(`${sep}node_modules${sep}`) && !file.startsWith(own),
  );
  const stuck = required.find((file) => isModuleNamespaceObject(cache[file]?.exports));
  if (stuck)
    throw new SetupError(
      `${stuck} is an ES module that was loaded by require, so it cannot be reloaded. Restart the server.`,
    );
  for (const file of required) delete cache[file];
  if (!loads) {
    loads = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
    register(`data:text/javascript,${encodeURIComponent(HOOKS)}`, { data: { loads, own: pathToFileURL(own).href } });
  }
  Atomics.add(loads, 0, 1);
}
