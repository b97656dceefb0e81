import type { Actor } from "../core/actor.ts";
import { notFound, PerdureError } from "../core/errors.ts";
import type { Instant } from "../core/time.ts";
import type { EventRef } from "../log/envelope.ts";
import { namesIn } from "../log/streams.ts";
import { type MemoryContent, type MemoryData, type MemoryEvent, memoryStream, type NewMemoryEvent } from "./events.ts";

const MEMORY_STATUSES = ["CURRENT", "SUPERSEDED", "ARCHIVED", "FORGOTTEN"] as const;

export interface MemoryVersion extends MemoryData {
  version: number;
  status: (typeof MEMORY_STATUSES)[number];
  storedAt: Instant;
  /** When the version was superseded, archived or forgotten. */
  endedAt: Instant | null;
  archivedAs: string | null;
  /** The id of the actor who forgot it. */
  forgottenBy?: string;
}

/** A slot is the state of one memory stream: all the versions under a key, or one memory that has no key. */
export type Slot = readonly MemoryVersion[];

export interface Memory extends MemoryVersion, MemoryContent {
  id: string;
}

export function evolveSlot(slot: Slot = [], event: MemoryEvent): Slot {
  const { at, revision } = event;
  const change = (version: number | null, to: (each: MemoryVersion) => Partial<MemoryVersion>) =>
    slot.map((each) => (each.version === version ? { ...each, ...to(each) } : each));
  switch (event.type) {
    case "MemoryStored": {
      const initialStatus = event.data.outdated
        ? ({ status: "SUPERSEDED", endedAt: at } as const)
        : ({ status: "CURRENT", endedAt: null } as const);
      const stored = { ...event.data, ...initialStatus, version: revision, storedAt: at, archivedAs: null };
      return [...change(event.data.supersedes, () => ({ status: "SUPERSEDED", endedAt: at })), stored];
    }
    case "MemoryRaised":
      return change(event.data.version, () => ({ importance: event.data.importance }));
    case "MemoryArchived":
      return change(event.data.version, () => ({ status: "ARCHIVED", endedAt: at, archivedAs: event.data.reason }));
    case "MemoryForgotten":
      return change(event.data.version, ({ endedAt }) => ({
        status: "FORGOTTEN",
        endedAt: endedAt ?? at,
        forgottenBy: event.actor.id,
      }));
    case "MemoryStudied":
      return slot;
  }
}

export const currentIn = (slot: Slot | undefined): MemoryVersion | undefined =>
  slot?.findLast(({ status }) => status === "CURRENT");

export function storeVersion(
  slot: Slot | undefined,
  data: Omit<MemoryData, "supersedes" | "outdated">,
  content: MemoryContent,
  now: Instant,
): NewMemoryEvent[] {
  const current = currentIn(slot);
  const outdated = current !== undefined && data.occurredAt < Math.min(current.occurredAt, now);
  return [
    {
      type: "MemoryStored",
      data: { ...data, outdated, supersedes: outdated ? null : (current?.version ?? null) },
      content,
    },
  ];
}

const latestIn = (slot: Slot): MemoryVersion | undefined => slot.findLast(({ outdated }) => !outdated);

/** Refuses a change by a caller whose view of the memory is out of date. With no `expected`, any version passes. */
export function expectVersion(stream: string, slot: Slot, expected: number | undefined): void {
  const latest = latestIn(slot);
  if (expected === undefined || (latest?.version === expected && latest.status !== "FORGOTTEN")) return;
  if (!latest) throw new PerdureError("CONFLICT", `Version ${expected} was expected, and that key has no memory.`);
  const id = memoryId(stream, latest.version);
  throw new PerdureError(
    "CONFLICT",
    latest.status === "FORGOTTEN"
      ? `The memory ${id} has been forgotten.`
      : `The memory is at version ${latest.version}, not ${expected}. Read ${id} and decide again.`,
  );
}

/**
 * Whether a write could bring back a forgotten memory. The forgotten text cannot be compared, so anything stated under
 * its key before it ended counts as a copy. The actor who forgot it may still replace it.
 */
export const repeatsForgotten = (
  slot: Slot,
  { statedAt = Infinity, actor }: { statedAt?: Instant; actor: Actor },
): boolean =>
  slot.some(
    ({ status, endedAt, forgottenBy }) =>
      status === "FORGOTTEN" && forgottenBy !== actor.id && statedAt < (endedAt ?? 0),
  );

/** Forgetting the latest version forgets those before it too, which would otherwise tell much the same. */
export function versionsToForget(slot: Slot, version: number): MemoryVersion[] {
  return latestIn(slot)?.version === version ? [...slot] : slot.filter((each) => each.version === version);
}

/** The corrections of that version, and theirs in turn. */
export function correctionsOf(slot: Slot, version: number): MemoryVersion[] {
  const line = new Set<number | null>([version]);
  return slot.filter((each) => each.corrects && line.has(each.supersedes) && line.add(each.version));
}

/** The id of another version in the same stream as the memory `id`. */
export const versionId = (id: string, version: number): string => id.replace(/\d+$/, String(version));

export const memoryId = (stream: string, version: number): string => `${namesIn(stream)[0]}.${version}`;

export function parseMemoryId(id: string): EventRef | undefined {
  const [, name, version] = /^([\da-f]{32})\.(\d{1,9})$/.exec(id) ?? [];
  return name === undefined ? undefined : { stream: memoryStream(name), revision: Number(version) };
}

export const sameSlot = (a: string, b: string): boolean => parseMemoryId(a)?.stream === parseMemoryId(b)?.stream;

export const agentOwner = (agent: string): string => `agent:${agent}`;
export const spaceOwner = (space: string): string => `space:${space}`;

/** This alone decides which memories a reader sees. Only procedures with no subject are shared between subjects. */
export function isVisible(
  { owner, subjectRef, kind }: MemoryVersion,
  reader: { owners: readonly string[]; subjectRef: string | null },
): boolean {
  return (
    reader.owners.includes(owner) && (subjectRef === reader.subjectRef || (subjectRef === null && kind === "PROCEDURE"))
  );
}

/**
 * The instant that asks for current memories. The real time would not do: clocks differ a little between processes, and
 * all must see a write at once.
 */
export const LATEST: Instant = Number.MAX_SAFE_INTEGER;

export function wasValidAt({ storedAt, endedAt, expiresAt }: MemoryVersion, at: Instant, now = at): boolean {
  return storedAt <= at && at < (endedAt ?? Infinity) && Math.min(at, now) < (expiresAt ?? Infinity);
}

export const noSuchMemory = (id: string): PerdureError => notFound("memory", id);
