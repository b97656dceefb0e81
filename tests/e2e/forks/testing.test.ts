import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, spawnProgram } from "../../support/process.ts";
import { scratchFolder } from "../../support/scratch.ts";

test("the manual's sample of perdure/testing runs", async () => {
  const folder = scratchFolder();
  const [, sample] = /```js\n(import[^`]*perdure\/testing[^`]*)```/.exec(
    readFileSync(join(ROOT, "docs", "guides", "test-an-agent.md"), "utf8"),
  );
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(ROOT, join(folder, "node_modules", "perdure"));
  writeFileSync(join(folder, "sample.mjs"), sample);

  const run = spawnProgram(process.execPath, ["sample.mjs"], { cwd: folder });
  expect([await run.exited, run.stderr]).toEqual([0, ""]);
});
