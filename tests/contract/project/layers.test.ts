import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../support/process.ts";
import { scratchFolder } from "../../support/scratch.ts";

test("the check of the layers catches an outward import and an impure domain", () => {
  const root = scratchFolder();
  mkdirSync(join(root, "domain"));
  writeFileSync(
    join(root, "domain/bad.ts"),
    'import { a } from "../infra/a.ts";\nimport "pg";\nexport const b = Date.now();\n',
  );
  const { status, stdout } = spawnSync(process.execPath, [join(ROOT, "scripts/check-layers.js"), root], {
    encoding: "utf8",
  });
  expect(status).toBe(1);
  expect(stdout.match(/may not .*/g)).toEqual([
    "may not import ../infra/a.ts",
    "may not import pg",
    "may not use Date.now",
  ]);
});
