/** Gives the index from which a text's end could become a match if more text followed, or else the text's length. */
export type PartialMatcher = (text: string) => number;

export function earliestOf(all: readonly PartialMatcher[]): PartialMatcher {
  return (text) => Math.min(text.length, ...all.map((pending) => pending(text)));
}

/** Inside a word, a shorter prefix of a secret is a coincidence, and gives nothing away. */
const MIN_PREFIX_CHARS = 3;

export function partialLiteralMatcher(literals: readonly string[]): PartialMatcher {
  const longest = Math.max(0, ...literals.map(({ length }) => length));
  return (text) => {
    for (let at = Math.max(0, text.length - longest + 1); at < text.length; at++) {
      const end = text.slice(at);
      if (end.length < MIN_PREFIX_CHARS && /[a-z\d]/i.test(text.charAt(at - 1))) continue;
      if (literals.some((literal) => literal.length > end.length && literal.startsWith(end))) return at;
    }
    return text.length;
  };
}

/** One element of a pattern's source: an escape, a class, the opening of a group, a count, or a character. */
const ELEMENT =
  /\\(?:[pPu]\{[^}]*\}|u[dD][89abAB]\w\w\\u\w{4}|u\w{4}|x\w\w|c[a-zA-Z]|k<[^>]*>|\d+|.)|\[(?:\\.|[^\]\\])*\]|\((?:\?(?:<?[=!]|<[^>]*>|[a-z-]*:))?|\{\d+,?\d*\}|./gsu;
/** Matches the end of the text, whatever the flags say about lines. */
const END = "(?![^])";

function loosenGroup(opener: string): [opener: string, closer: string] {
  if (/^\(\?<[=!]/.test(opener)) return ["(?:(?:", "){0})"];
  if (/^\(\?[=!]/.test(opener)) return ["(?:(?:", `)${END}|)`];
  return [opener, ")"];
}

/**
 * JavaScript has no partial matching, so this lets the text end in the place of any character of the pattern. It errs
 * toward finding too much: an assertion passes, and a backreference matches anything.
 */
export function partialPatternMatcher({ source, flags }: RegExp): PartialMatcher {
  const closers: string[] = [];
  const loosen = (element: string): string => {
    if (element === ")") return closers.pop() ?? ")";
    if (element.startsWith("(")) {
      const [opener, closer] = loosenGroup(element);
      closers.push(closer);
      return opener;
    }
    if (/^([|*+?]|\{\d.*)$/.test(element)) return element;
    if (/^(\^|\$|\\[bB])$/.test(element)) return "";
    return /^\\([1-9]|k<)/.test(element) ? "(?:[^]*)" : `(?:${element}|${END})`;
  };
  try {
    const partial = new RegExp(`(?:${source.replace(ELEMENT, loosen)})${END}`, flags.replace(/[gy]/g, ""));
    return (text) => partial.exec(text)?.index ?? text.length;
  } catch {
    // The pattern has syntax that is not handled here, such as a nested class, so all of the text is held back.
    return () => 0;
  }
}
