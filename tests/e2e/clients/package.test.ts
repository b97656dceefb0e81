import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { ROOT, spawnProgram } from "../../support/process.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { STRICT, TYPED_APP } from "../../support/typed-app.ts";

test("a config's type gives the client its agents' names, inputs and results", async () => {
  const cwd = scratchFolder();
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/perdure"));
  writeFileSync(join(cwd, "app.mts"), TYPED_APP);
  const compiler = spawnProgram(
    process.execPath,
    [join(ROOT, "node_modules/typescript/bin/tsc"), ...STRICT, "app.mts"],
    { cwd },
  );
  expect([await compiler.exited, compiler.stdout]).toEqual([0, ""]);
});

test("the client and the hooks bundle for a browser with no server code, in under 30 KB gzipped", async () => {
  const stdin = { contents: 'export * from "perdure/client"; export * from "perdure/react";', resolveDir: ROOT };
  const options = { bundle: true, minify: true, format: "esm", external: ["react"], write: false, metafile: true };
  const { outputFiles, metafile } = await build({ stdin, ...options, tsconfigRaw: {} });
  expect(
    Object.keys(metafile.inputs).filter(
      (file) => !/stdin|dist\/(client|react)\b|graphql-ws|eventsource-parser/.test(file),
    ),
  ).toEqual([]);
  expect(gzipSync(outputFiles[0].contents).length).toBeLessThan(30_000);
});
