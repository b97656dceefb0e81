import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { PAGES, proseOf, ROOT, read } from "../../support/manual.ts";

/** The anchors that GitHub gives to a page's headings. */
const anchorsOf = (page) =>
  (proseOf(page).match(/(?<=^#+ ).*/gm) ?? []).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-"),
  );

const linksOf = (page) =>
  [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([written, path, anchor]) => ({
    place: `${page}: ${written}`,
    target: path ? join(dirname(page), path) : page,
    anchor,
  }));

test("every link leads to a file, and to a heading in it", () => {
  const isBroken = ({ target, anchor }) =>
    !existsSync(join(ROOT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  const atRoot = readdirSync(ROOT).filter((name) => name.endsWith(".md"));
  const links = [...new Set([...PAGES, ...atRoot, "docs/architecture.md"])].flatMap(linksOf);

  expect(links.filter(isBroken).map(({ place }) => place)).toEqual([]);
});

test("the README links to every page", () => {
  const linked = linksOf("README.md").map(({ target }) => target);
  expect(PAGES.filter((page) => page !== "README.md" && !linked.includes(page))).toEqual([]);
});

test("no table is padded with spaces", () => {
  expect(PAGES.filter((page) => /^\|.*( {2}\||-{4})/m.test(read(page)))).toEqual([]);
});
