/** `AWAITING_APPROVAL` and `totalTokens` as people write them. */
export function humanize(name: string): string {
  const spaced = name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replaceAll("_", " ")
    .toLowerCase();
  return spaced.charAt(0).toUpperCase() + spaced.slice(1);
}

export const count = (value: number): string => value.toLocaleString(undefined, { maximumFractionDigits: 1 });
export const counted = (value: number, noun: string): string => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const usd = (value: number | null): string =>
  value === null ? "–" : `$${value.toFixed(value > 0 && value < 1 ? 4 : 2)}`;
export const percent = (share: number | null): string => (share === null ? "–" : `${Math.round(share * 100)}%`);
export const shortId = (id: string): string => id.slice(0, id.indexOf("-", 8) > 0 ? id.indexOf("-", 8) : 12);
export const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
export const ERASED = "(erased)";

export function jsonFrom(label: string, text: string | undefined): unknown {
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch (error) {
    throw new Error(`${label} must be JSON. ${(error as Error).message}`);
  }
}

/** `randomUUID` is missing on pages that are served without TLS. */
export const randomKey = (): string => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const truncate = (text: string | null | undefined, length: number) =>
  text && text.length > length ? `${text.slice(0, length)}…` : text;
