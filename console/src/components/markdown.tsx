import { memo, type ReactNode } from "react";
import Renderer, { type Components } from "react-markdown";
import gfm from "remark-gfm";
import { Boundary } from "./boundary.tsx";
import { visible } from "./format.ts";
import { hideNothing } from "./hide-nothing.ts";
import { Value } from "./values.tsx";

/** Parsing takes far more than linear time on some texts, so one that is past these bounds is shown as it is written. */
function isQuickToParse(text: string): boolean {
  if (text.length > 20_000) return false;
  const lines = text.split(/\r\n?|\n/);
  const cells = lines.length * Math.max(...lines.map((line) => line.split("|").length));
  const isDeep = /^(?:[ \t]*(?:>|[*+-][ \t]|\d+[.)][ \t])){12}/m.test(text);
  return !isDeep && cells <= 5000 && lines.length <= 600 && text.split(/[*_[]/).length <= 1000;
}

const Heading = ({ children }: { children?: ReactNode }) => <p className="title">{children}</p>;

/** Only an address on the web or of mail is a link. Any other stays text. */
function Outside({ href = "", title, children }: { href?: string; title?: string; children?: ReactNode }) {
  const isLink = /^(https?|mailto):/i.test(href);
  const asides = [!isLink && href, title].filter(Boolean).join(", ");
  return (
    <>
      {isLink ? (
        <a href={href} title={href} target="_blank" rel="noreferrer">
          {children ?? href}
        </a>
      ) : (
        children
      )}
      {asides && ` (${asides})`}
    </>
  );
}

/** A message must not pass for a part of the page, or load anything: its headings are not the page's, and an image is a link. */
const COMPONENTS: Components = {
  ...Object.fromEntries(["h1", "h2", "h3", "h4", "h5", "h6"].map((tag) => [tag, Heading])),
  a: Outside,
  img: ({ src, alt, title }) => <Outside href={src} title={title}>{`Image: ${alt || src}`}</Outside>,
  input: ({ checked }) => (checked ? "☑" : "☐"),
};

/** HTML in the text stays text. */
export const Markdown = memo(({ text }: { text: string }) => (
  <div className="markdown">
    {!isQuickToParse(text) ? (
      <Value of={text} />
    ) : (
      <Boundary key={text} fallback={() => <Value of={text} />}>
        <Renderer remarkPlugins={[gfm, hideNothing]} urlTransform={String} components={COMPONENTS}>
          {visible(text)}
        </Renderer>
      </Boundary>
    )}
  </div>
));
