import { type Change, diffWordsWithSpace } from "diff";
import { createElement } from "react";
import { asText, visible } from "./format.ts";
import { Value } from "./values.tsx";

/** Each pair of values side by side, with the words that differ marked. */
export function Differences({ of }: { of: { path: string; a: unknown; b: unknown }[] }) {
  return of.map(({ path, a, b }) => {
    if (a === null && b === null) return <code key={path}>{path}</code>;
    const changes = diffWordsWithSpace(visible(asText(a)), visible(asText(b)), { timeout: 100 });
    return (
      <div key={path} className="difference">
        <p className="label">
          <code>{path}</code>
        </p>
        <div className="sides">
          {changes ? (
            <>
              <Marked changes={changes.filter(({ added }) => !added)} />
              <Marked changes={changes.filter(({ removed }) => !removed)} />
            </>
          ) : (
            <>
              <Value of={a} />
              <Value of={b} />
            </>
          )}
        </div>
      </div>
    );
  });
}

const CONTEXT_CHARS = 120;

function Marked({ changes }: { changes: Change[] }) {
  const parts = changes.map(({ value, added, removed }) => {
    if (added || removed) return createElement(added ? "ins" : "del", null, value);
    return value.length > 3 * CONTEXT_CHARS
      ? `${value.slice(0, CONTEXT_CHARS)} […] ${value.slice(-CONTEXT_CHARS)}`
      : value;
  });
  return createElement("pre", null, ...parts);
}
