import { memo, type ReactNode } from "react";
import Renderer, { type Components } from "react-markdown";
import gfm from "remark-gfm";
import { Boundary } from "./boundary.tsx";
import { Value } from "./values.tsx";

/** Parsing takes more than linear time on some texts, so a longer one is shown as it is written. */
const RENDERED_MAX_CHARS = 20_000;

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
    {text.length > RENDERED_MAX_CHARS ? (
      <Value of={text} />
    ) : (
      <Boundary key={text} fallback={() => <Value of={text} />}>
        <Renderer remarkPlugins={[gfm]} components={COMPONENTS}>
          {text}
        </Renderer>
      </Boundary>
    )}
  </div>
));
