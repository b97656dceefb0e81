import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readDataFile } from "../../../src/cli/core/data-files.ts";
import { fuzz, textOf } from "../../support/fuzz.ts";
import { scratchFolder } from "../../support/scratch.ts";

test("a data file is read, or refused with its line", () => {
  const folder = scratchFolder();
  return fuzz(
    [textOf('{"a":1}', "[", "]", "{", "}", "a: ", "- ", "*a", "&a ", "<<: ", "\n"), fc.constantFrom("json", "yaml")],
    async (text, ending) => {
      const file = join(folder, `file.${ending}`);
      writeFileSync(file, text);
      expect(
        await readDataFile(file).then(
          () => "read",
          (error) => error.message,
        ),
      ).toMatch(/^read$|file\.(json|yaml)/);
    },
  );
});
