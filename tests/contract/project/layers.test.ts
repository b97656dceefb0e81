import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../support/process.ts";
import { scratchFolder } from "../../support/scratch.ts";

/** Runs the check on a source tree of these files. */
function check(files) {
  const root = scratchFolder();
  for (const [file, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), text);
  }
  return spawnSync(process.execPath, [join(ROOT, "scripts/check-layers.js"), root], { encoding: "utf8" });
}

test("the check of the layers catches an outward import and an impure domain", () => {
  const { status, stdout } = check({
    "domain/bad.ts": 'import { a } from "../infra/a.ts";\nimport "pg";\nexport const b = Date.now();\n',
  });
  expect(status).toBe(1);
  expect(stdout.match(/may not .*/g)).toEqual([
    "may not import ../infra/a.ts",
    "may not import pg",
    "may not use Date.now",
  ]);
});

test("the check of the layers lets only the log and the adapters hold a store", () => {
  const holder = "export let store: EventStore;\n";
  expect(check({ "runtime/log/feed.ts": holder, "infra/stores/storage.ts": holder }).status).toBe(0);
  expect(check({ "projections/tasks/queries.ts": holder }).stdout).toContain("may not hold an EventStore");
});

test("the check of the layers catches a circle between folders, also one of types", () => {
  const chain = {
    "runtime/a/one.ts": 'import { two } from "../b/two.ts";\n',
    "runtime/b/two.ts": 'export { three } from "../c/three.ts";\n',
  };
  expect(check(chain).status).toBe(0);
  const { status, stdout } = check({ ...chain, "runtime/c/three.ts": 'import type { Other } from "../a/other.ts";\n' });
  expect(status).toBe(1);
  expect(stdout).toMatch(/in a circle: runtime.a.one.ts imports .*, and runtime.c.three.ts imports runtime.a.other.ts/);
});

test("the check of the layers catches the core importing a feature, and lets a feature import the core", () => {
  expect(check({ "runtime/memory/tools.ts": 'import { a } from "../worker/run.ts";\n' }).status).toBe(0);
  const { status, stdout } = check({
    "runtime/worker/run.ts": 'import type { A } from "../../domain/memory/slot.ts";\n',
  });
  expect(status).toBe(1);
  expect(stdout).toContain("runtime/worker/run.ts is in the core, and may not import the feature");
});

test.each([
  'import { Feed } from "../../runtime/log/feed.ts";',
  'import type { Sql } from "../../runtime/core/sql.ts";',
  'import { logBinder } from "../../runtime/log/binding.ts";',
  'import type { KeyStore } from "../../runtime/log/keyring.ts";',
  'import { ReadModelStore } from "../../projections/engine/store.ts";',
  'import type { Backend } from "../core/backend.ts";',
  'import { Log } from "../../runtime/log/log.ts"; new Log();',
])("the check of the layers catches a resolver that reaches an unbound store: %s", (line) => {
  const { status, stdout } = check({ "api/ratings/resolver.ts": `${line}\n` });
  expect(status).toBe(1);
  expect(stdout).toMatch(/^api.ratings.resolver.ts may not use .*, which is not bound to the caller/);
});
