/** The longest prefix that fits in `maxBytes` of UTF-8 and splits no code point. */
export function cutToBytes(text: string, maxBytes: number): string {
  if (text.length * 3 <= maxBytes) return text;
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(maxBytes)).read);
}

export function abridge(text: string, maxBytes: number): string {
  const kept = cutToBytes(text, maxBytes);
  return kept.length < text.length ? `${kept}…` : text;
}

/** One short line, for places such as the state bar where a line break would pass for a new field. */
export function brief(text: string, maxBytes: number): string {
  return abridge(text, maxBytes).replace(/\s+/g, " ").trim();
}
