// Imports point inward, and the domain stays pure. docs/architecture.md has the layers.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";

const MAY_IMPORT = {
  domain: { layers: [], packages: ["zod", "croner", "porter2", "node:crypto"] },
  runtime: { layers: ["domain"], packages: ["diff", "lru-cache", "p-retry", "node:crypto", "node:events"] },
  projections: { layers: ["domain", "runtime"], packages: [] },
  api: { layers: ["domain", "runtime", "projections"], except: ["pg", "openai"] },
  infra: { layers: ["domain", "runtime"] },
  "index.ts": { layers: ["domain", "runtime", "infra"] },
  app: { layers: ["domain", "runtime", "projections", "api", "infra"] },
  "app.ts": { layers: ["domain", "runtime", "projections", "api", "infra", "app"] },
  "testing.ts": { layers: ["domain", "runtime", "infra", "app.ts"] },
  cli: { layers: ["domain", "runtime", "infra", "app.ts", "index.ts"], except: ["pg"] },
};
const IMPURE = /Date\.now|new Date\(\)|performance\.|Math\.random|random(UUID|Bytes|Int|Fill)|setTimeout|process\./;

const root = process.argv[2] ?? join(import.meta.dirname, "..", "src");
const layerOf = (file) => file.split(sep)[0];

function problemsOf(file) {
  const layer = layerOf(file);
  const rules = MAY_IMPORT[layer];
  if (!rules) return ["is in no known layer"];
  const text = readFileSync(join(root, file), "utf8");
  const problems = [...text.matchAll(/(?:\bfrom|^import|\bimport\()\s*"([^"\n]+)"[;)]/gm)].flatMap(([, target]) => {
    const into = target.startsWith(".") && layerOf(relative(root, join(root, dirname(file), target)));
    const allowed = into
      ? into === layer || rules.layers.includes(into)
      : (rules.packages?.includes(target) ?? !rules.except?.includes(target));
    return allowed ? [] : [`may not import ${target}`];
  });
  const impurity = layer === "domain" && IMPURE.exec(text)?.[0];
  return impurity ? [...problems, `may not use ${impurity}`] : problems;
}

const files = readdirSync(root, { recursive: true }).filter((file) => file.endsWith(".ts"));
const problems = files.flatMap((file) => problemsOf(file).map((problem) => `${file} ${problem}`));
console.log(problems.join("\n") || `The imports of ${files.length} files point inward.`);
process.exitCode = problems.length > 0 ? 1 : 0;
