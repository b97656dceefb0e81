import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

export const ROOT = join(import.meta.dirname, "..", "..");

export const read = (path) => readFileSync(join(ROOT, path), "utf8");

/** The pages for users, by their paths from the root. The architecture is for contributors, and its samples are source code. */
export const PAGES = [
  "README.md",
  ...readdirSync(join(ROOT, "docs"), { recursive: true })
    .filter((path) => path.endsWith(".md") && path !== "architecture.md")
    .map((path) => `docs/${path}`)
    .sort(),
];

export const TUTORIAL = "docs/tutorial.md";

const CODE_BLOCK = /^```(\w*)\n(.*?)^```$/gms;

/** A page without its code blocks. */
export const proseOf = (page) => read(page).replace(CODE_BLOCK, "");

/** A page's code blocks. `file` is set when the first line is a comment that names a file to save the block as. */
export function samplesOf(page) {
  const text = read(page);
  return [...text.matchAll(CODE_BLOCK)].map(({ 1: language, 2: code, index }) => {
    const before = text.slice(0, index);
    return {
      page,
      place: `${page}:${before.split("\n").length}`,
      section: before.match(/(?<=^## ).*/gm)?.at(-1) ?? "",
      language,
      code,
      file: /^(?:\/\/|#) ([\w.-]+\.\w+)\n/.exec(code)?.[1],
    };
  });
}

export const SAMPLES = PAGES.flatMap(samplesOf);

/** The samples that a reader follows in order: the tutorial's numbered sections, and another page's section "Example". */
export const isWalkthrough = ({ page, section }) => (page === TUTORIAL ? /^\d\./.test(section) : section === "Example");
