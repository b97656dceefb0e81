import { expect, test } from "vitest";
import { read } from "../../support/manual.ts";
import { surface } from "../../support/surface.ts";

const missingFrom = (page, names) => names.filter((name) => !new RegExp(`(\`|## )${name}\\b`).test(read(page)));

test("the reference names every setting, command, flag, event type and export", () => {
  const { settings, commands, events, exports } = surface();
  const last = (name) => name.split(/\.| (?=--)/).at(-1);
  const keys = settings.map((name) => last(name.split("=")[0]));
  const exported = exports.map((name) => name.split(" ")[1]);

  expect(missingFrom("docs/reference/config.md", keys)).toEqual([]);
  expect(missingFrom("docs/reference/cli.md", commands.map(last))).toEqual([]);
  expect(missingFrom("docs/reference/events.md", events)).toEqual([]);
  expect(missingFrom("docs/reference/library.md", exported)).toEqual([]);
});
