import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { PACKAGE } from "../../src/infra/core/package.ts";
import { launch } from "../support/app.ts";
import { readingOf } from "../support/backups.ts";
import { backUpLog } from "../support/keep-log.ts";
import { ROOT } from "../support/process.ts";
import { surface } from "../support/surface.ts";
import { refunds } from "../support/unfinished-task.ts";

const MAX_BYTES = 100_000;
test("a few of the logs that the tests have left hold every event type, and are frozen with the public names", {
  timeout: 600_000,
}, async () => {
  const [from, into] = [process.env.TEST_KEEP_LOGS, join(import.meta.dirname, PACKAGE.version)];
  expect(existsSync(into), `${PACKAGE.version} is frozen already. Raise the version first.`).toBe(false);
  const candidates = readdirSync(from)
    .filter((name) => name.endsWith(".backup"))
    .flatMap((name) => {
      const bytes = readFileSync(join(from, name));
      const types = bytes.length > MAX_BYTES ? null : String(gunzipSync(bytes)).match(/(?<="type":")\w+/g);
      return types ? [{ file: join(from, name), size: bytes.length, types: [...new Set(types)] }] : [];
    });

  const missing = new Set(surface().events);
  const gain = ({ types }) => types.filter((type) => missing.has(type)).length;
  const chosen = [];
  while (candidates.some(gain)) {
    const { file } = candidates.sort((a, b) => gain(a) - gain(b) || b.size - a.size).pop();
    const { text, answers } = await readingOf(file).catch(() => ({}));
    // Some tests damage their logs, and some logs name this machine's folders.
    if (!answers?.ok || [ROOT, `${tmpdir()}/perdure`].some((path) => text.includes(path))) continue;
    chosen.push({ file, answers });
    for (const type of answers.types) missing.delete(type);
  }
  expect([...missing]).toEqual([]);

  mkdirSync(into);
  const write = (name, value) => writeFileSync(join(into, name), `${JSON.stringify(value, null, 2)}\n`);
  for (const [index, { file }] of chosen.entries())
    for (const ending of ["", ".key"]) copyFileSync(file + ending, join(into, `${index}.backup${ending}`));
  write(
    "answers.json",
    chosen.map(({ answers }) => answers),
  );
  write("surface.json", surface());
  copyFileSync(join(ROOT, "schema.graphql"), join(into, "schema.graphql"));

  const api = await launch(refunds());
  await api.until(await api.start({ subject: "customer-1" }), "APPROVAL");
  await api.app.stop();
  await backUpLog(api.stores, join(into, "unfinished.backup"));
});
