import { memo, type ReactNode } from "react";
import Renderer, { type Components } from "react-markdown";
import gfm from "remark-gfm";
import { Boundary } from "./boundary.tsx";
import { visible } from "./format.ts";
import { Value } from "./values.tsx";

/** Parsing takes far more than linear time on some texts, so one that is past these bounds is shown as it is written. */
function isQuickToParse(text: string): boolean {
  if (text.length > 20_000) return false;
  const lines = text.split(/\r\n?|\n/);
  const cells = lines.length * Math.max(...lines.map((line) => line.split("|").length));
  const isDeep = /^(?:[ \t]*(?:>|[*+-][ \t]|\d+[.)][ \t])){12}/m.test(text);
  return !isDeep && cells <= 5000 && lines.length <= 600 && text.split(/[*_[]/).length <= 1000;
}

interface Node {
  type: string;
  value?: string;
  tagName?: string;
  properties?: Record<string, unknown>;
  children?: Node[];
}

function wordsShownBy({
  value = "",
  tagName = "",
  properties: { href = "", src = "", alt = "" } = {},
  children = [],
}: Node): string {
  const inside = value + children.map(wordsShownBy).join("");
  return ["", "em", "strong", "del"].includes(tagName) ? inside : ` ${inside} ${href} ${src} ${alt} `;
}

/** A list's numbers, a task list's marks and a code block's language are not the writer's words. */
const MARKUP = /^[ \t>]*(?:\d+[.)] |[*+-] \[x\]|```\w{1,12}$)/gim;

/** Markdown can hide text, as in an unused link definition, or join it, as in 2*3*4. The model read all of it, and so must an auditor. */
const hidesNothing = () => (tree: Node, source: { value: unknown }) => {
  const [text, shown] = [String(source.value), wordsShownBy(tree)];
  const numbers = new Set(shown.match(/\d+/g));
  const words = text.replace(MARKUP, "").match(/\d+|\p{L}+/gu) ?? [];
  if (words.every((word) => (/\d/.test(word) ? numbers.has(word) : shown.includes(word)))) return;
  tree.children = [{ type: "element", tagName: "pre", properties: {}, children: [{ type: "text", value: text }] }];
};

const Heading = ({ children }: { children?: ReactNode }) => <p className="title">{children}</p>;

function Outside({ href, children }: { href?: string; children?: ReactNode }) {
  if (!href || !/^(https?|mailto):/i.test(href)) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {children ?? href}
    </a>
  );
}

/** A message must not pass for a part of the page, or load anything: its headings are not the page's, and an image is a link. */
const COMPONENTS: Components = {
  ...Object.fromEntries(["h1", "h2", "h3", "h4", "h5", "h6"].map((tag) => [tag, Heading])),
  a: Outside,
  img: ({ src, alt }) => <Outside href={src}>{`Image: ${alt || src}`}</Outside>,
  input: ({ checked }) => (checked ? "☑" : "☐"),
};

/** HTML in the text stays text. */
export const Markdown = memo(({ text }: { text: string }) => (
  <div className="markdown">
    {!isQuickToParse(text) ? (
      <Value of={text} />
    ) : (
      <Boundary key={text} fallback={() => <Value of={text} />}>
        <Renderer remarkPlugins={[gfm]} rehypePlugins={[hidesNothing]} components={COMPONENTS}>
          {visible(text)}
        </Renderer>
      </Boundary>
    )}
  </div>
));
