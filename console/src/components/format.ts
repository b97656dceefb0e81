/** `AWAITING_APPROVAL` and `totalTokens` as people write them. */
export function humanize(name: string): string {
  const spaced = name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replaceAll("_", " ")
    .toLowerCase();
  return spaced.charAt(0).toUpperCase() + spaced.slice(1);
}

export const count = (value: number): string => value.toLocaleString(undefined, { maximumFractionDigits: 1 });
export const counted = (value: number, noun: string, plural = `${noun}s`): string =>
  `${count(value)} ${value === 1 ? noun : plural}`;
export function sizeText(bytes: number): string {
  if (bytes < 1e6) return `${count(Math.ceil(bytes / 1000))} kB`;
  return bytes < 1e9 ? `${count(bytes / 1e6)} MB` : `${count(bytes / 1e9)} GB`;
}
export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
/** Small amounts keep enough digits not to read as nothing. */
export function usd(value: number | null): string {
  if (value === null) return "–";
  if (value > 0 && value < 0.00005) return "<$0.0001";
  const digits = { minimumFractionDigits: 2, maximumFractionDigits: value < 1 ? 4 : 2 };
  return `$${value.toLocaleString("en-US", digits)}`;
}
export const percent = (share: number | null): string => (share === null ? "–" : `${Math.round(share * 100)}%`);
export const shortId = (id: string): string => id.slice(0, id.indexOf("-", 8) > 0 ? id.indexOf("-", 8) : 12);
export const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
export const ERASED = "(erased)";

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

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

const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
] as const;

/** An interval exactly, in the largest unit that divides it: "90 minutes", or "hour" for one of them. */
export function interval(seconds: number): string {
  const [unit, size] = UNITS.find(([, each]) => seconds % each === 0) ?? ["second", 1];
  return seconds === size ? unit : `${(seconds / size).toLocaleString()} ${unit}s`;
}

/** A length of time, rounded. */
export function duration(seconds: number): string {
  if (seconds < 1) return `${Math.max(0, Math.round(seconds * 1000))} ms`;
  const [unit, size] = UNITS.find(([, each]) => seconds >= 2 * each) ?? ["second", 1];
  return unit === "second" ? `${count(seconds)} s` : counted(seconds / size, unit);
}

/** The person behind an action. The log names a task's own user only by a reference. */
export function personOf({ actor, onBehalfOf }: { actor: string; onBehalfOf?: string | null }): string {
  const person = onBehalfOf ?? actor;
  if (person.startsWith("subject:")) return "The user";
  return /^(worker|perdure):/.test(person) ? "Perdure" : person;
}

/** A character that turns the direction of text would make a value read as another, so it is shown as its escape. */
export const visible = (text: string): string =>
  text.replace(/[\u202a-\u202e\u2066-\u2069]/g, (found) => `\\u${found.charCodeAt(0).toString(16)}`);

/** A goal has no text if it is made of files or recordings. */
export const goalText = (goal: string | null): string => (goal === null ? ERASED : goal.trim() || "(attachments only)");
