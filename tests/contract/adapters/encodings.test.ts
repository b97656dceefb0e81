import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readDataFile } from "../../../src/cli/core/data-files.ts";
import { readLines, readTextFile } from "../../../src/infra/core/text-file.ts";
import { exchange } from "../../../src/infra/http/exchange.ts";
import { originRule } from "../../../src/infra/http/hosts.ts";
import { backend } from "../../support/backend.ts";
import { scratchFolder } from "../../support/scratch.ts";

function fileWith(bytes, name = "file.txt") {
  const file = join(scratchFolder(), name);
  writeFileSync(file, bytes);
  return file;
}

async function linesOf(file) {
  const lines = [];
  for await (const line of readLines(file)) lines.push(line);
  return lines;
}

const TEXT = "<meta charset=gbk>\r\n新闻";

test.each([
  ["UTF-8", Buffer.from(TEXT)],
  ["UTF-8 with a mark", Buffer.from(`\uFEFF${TEXT}`)],
  ["UTF-16LE", Buffer.from(`\uFEFF${TEXT}`, "utf16le")],
  ["UTF-16BE", Buffer.from(`\uFEFF${TEXT}`, "utf16le").swap16()],
])("a file in %s is read by its mark, whatever its text declares", async (_name, bytes) => {
  const file = fileWith(bytes);
  expect(await readTextFile(file)).toBe("<meta charset=gbk>\n新闻");
  expect(await linesOf(file)).toEqual(["<meta charset=gbk>", "新闻"]);
});

test("reading the lines of a missing file fails with its cause", async () => {
  await expect(linesOf(join(scratchFolder(), "absent"))).rejects.toMatchObject({ code: "ENOENT" });
});

test.each(["'single quotes'", "[1,]", "bare"])(
  "JSON that only YAML would take, as %s, names its line",
  async (value) => {
    const file = fileWith(`{\n  "a": 1,\n  "b": ${value},\n  "c": 3\n}\n`, "suite.json");
    await expect(readDataFile(file)).rejects.toThrow("line 3: this is not JSON");
  },
);

test.each([
  ['text/plain; charset="ISO-8859-1"', Buffer.from("Café", "latin1"), "Café"],
  ["text/plain; charset=unheard-of", "Café", "Café"],
  ["text/plain; charset=iso-2022-kr", "Café", "Café"],
  ["text/plain; charset=x-user-defined", "Café", "Café"],
  ["Application/Problem+JSON", '{"page":"<meta charset=gbk>新闻"}', { page: "<meta charset=gbk>新闻" }],
  ["application/json, application/json", "\uFEFF[1]", [1]],
  ["image/png", "1234", "[image/png, 4 bytes]"],
  [";;=", "[1]", "[1]"],
])("an answer of the type %s is read as that", async (type, body, expected) => {
  const server = await backend(
    (_request, response) => void response.writeHead(200, { "content-type": type }).end(body),
  );
  const url = new URL(server.url);
  const reach = { hosts: [originRule(url.origin, {})], secrets: [], maxBytes: 1000 };
  expect(await exchange({ method: "GET", url, headers: {} }, reach, new AbortController().signal)).toEqual(expected);
});
