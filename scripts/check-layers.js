// Imports point inward, no folders import each other in a circle, the core knows no feature, the domain stays pure,
// and resolvers hold no unbound store. docs/architecture.md has the layers.
import { readdirSync, readFileSync } from "node:fs";
import { join, posix, sep } from "node:path";

const MAY_IMPORT = {
  domain: { layers: [], packages: ["zod", "croner", "porter2", "node:crypto"] },
  runtime: { layers: ["domain"], packages: ["zod", "diff", "lru-cache", "node:crypto", "node:events"] },
  projections: { layers: ["domain", "runtime"], packages: [] },
  client: { layers: [], packages: ["eventsource-parser", "graphql-ws/client"] },
  "client.ts": { layers: ["client"], packages: [] },
  "react.ts": { layers: ["client"], packages: ["react"] },
  api: { layers: ["domain", "runtime", "projections", "client"], except: ["pg", "openai"] },
  infra: { layers: ["domain", "runtime"] },
  "index.ts": { layers: ["domain", "runtime", "infra", "client", "embedded"] },
  embedded: { layers: ["runtime", "infra", "client", "app.ts"] },
  app: { layers: ["domain", "runtime", "projections", "api", "infra"] },
  "app.ts": { layers: ["domain", "runtime", "projections", "api", "infra", "app", "client"] },
  "testing.ts": { layers: ["domain", "runtime", "infra", "app.ts"] },
  cli: { layers: ["domain", "runtime", "infra", "client", "client.ts", "app.ts", "index.ts"], except: ["pg"] },
};
const IMPURE = /Date\.now|new Date\(\)|performance\.|Math\.random|random(UUID|Bytes|Int|Fill)|setTimeout|process\./;
/** Everything else reads and appends through `Log`. The app gets a store only to open, bind or migrate it. */
const MAY_HOLD_A_STORE = /^(runtime\/log|infra\/stores)\//;
/**
 * A resolver or a route has only the services of its context, which are bound to the caller's tenant and rights. These
 * modules hold what is not bound, or can bind anew. Only the files that open a context may import them.
 */
const UNBOUND =
  /^(api\/core\/backend|runtime\/log\/(binding|feed)|runtime\/core\/sql|projections\/engine\/(binding|store|tables|rebuild))\.ts$/;
const UNBOUND_NAME = /\b(KeyStore|TransportDeps|new (Log|TaskRepository|ReadModels))\b/;
const OPENS_CONTEXTS = /^api\/(transport\/|core\/(backend|context|services)\.ts)/;

/** tsconfig.core.json lists the core's folders, and compiling it alone shows that it uses no feature's types either. */
const CORE = JSON.parse(readFileSync(join(import.meta.dirname, "..", "tsconfig.core.json"), "utf8")).include;
const isCore = (file) => CORE.some((folder) => `src/${file}`.startsWith(`${folder}/`));

const root = process.argv[2] ?? join(import.meta.dirname, "..", "src");
const layerOf = (file) => file.split("/")[0];

/** Imports of values and of types, re-exports, and the modules that a file adds declarations to. */
const IMPORT = /(?:\bfrom|^import|\bimport\(|^declare module)\s*"([^"\n]+)"(?:[;)]| \{)/gm;

function read(file) {
  const text = readFileSync(join(root, file), "utf8");
  const imports = [...text.matchAll(IMPORT)].map(([, name]) => ({
    name,
    target: name.startsWith(".") ? posix.join(posix.dirname(file), name) : undefined,
  }));
  return { file, text, imports };
}

function problemsOf({ file, text, imports }) {
  const layer = layerOf(file);
  const rules = MAY_IMPORT[layer];
  if (!rules) return ["is in no known layer"];
  const problems = imports.flatMap(({ name, target }) => {
    const allowed = target
      ? layerOf(target) === layer || rules.layers.includes(layerOf(target))
      : (rules.packages?.includes(name) ?? !rules.except?.includes(name));
    if (!allowed) return [`may not import ${name}`];
    return target && isCore(file) && !isCore(target) ? [`is in the core, and may not import the feature ${name}`] : [];
  });
  if (/\b(EventStore|BoundStore)\b/.test(text) && !MAY_HOLD_A_STORE.test(file))
    problems.push("may not hold an EventStore. Use Log");
  if (layer === "api" && !OPENS_CONTEXTS.test(file)) {
    const unbound = [
      ...imports.filter(({ target }) => UNBOUND.test(target)).map(({ name }) => name),
      UNBOUND_NAME.exec(text)?.[0] ?? [],
    ].flat();
    problems.push(
      ...unbound.map((name) => `may not use ${name}, which is not bound to the caller. Use the context's services`),
    );
  }
  const impurity = layer === "domain" && IMPURE.exec(text)?.[0];
  return impurity ? [...problems, `may not use ${impurity}`] : problems;
}

/** Each circle is given as the imports that make it. A file at the top of src counts as a folder of its own. */
function circlesAmong(sources) {
  const folderOf = (file) => (file.includes("/") ? posix.dirname(file) : file);
  const edges = new Map();
  for (const { file, imports } of sources) {
    const own = edges.get(folderOf(file)) ?? new Map();
    edges.set(folderOf(file), own);
    for (const { target } of imports)
      if (target && folderOf(target) !== folderOf(file)) own.set(folderOf(target), `${file} imports ${target}`);
  }
  const [circles, done] = [[], new Set()];
  const visit = (folder, path) => {
    const start = path.findIndex((step) => step.from === folder);
    if (start >= 0) return void circles.push(path.slice(start).map((step) => step.by));
    if (done.has(folder)) return;
    for (const [next, by] of edges.get(folder) ?? []) visit(next, [...path, { from: folder, by }]);
    done.add(folder);
  };
  for (const folder of edges.keys()) visit(folder, []);
  return circles.map((circle) => `Folders import each other in a circle: ${circle.join(", and ")}`);
}

const sources = readdirSync(root, { recursive: true })
  .filter((file) => file.endsWith(".ts"))
  .map((file) => read(file.replaceAll(sep, "/")));
const problems = [
  ...sources.flatMap((source) => problemsOf(source).map((problem) => `${source.file} ${problem}`)),
  ...circlesAmong(sources),
];
console.log(problems.join("\n") || `The imports of ${sources.length} files point inward, and make no circle.`);
process.exitCode = problems.length > 0 ? 1 : 0;
