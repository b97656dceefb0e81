import { ARCHIVE_STREAM, archiveEvents } from "../../archive/events.ts";
import { badInput } from "../../core/errors.ts";
import { parseJson } from "../../core/json.ts";
import { checkLink } from "../../log/envelope.ts";
import { taskIdOf } from "../../log/streams.ts";
import { type CheckedHeader, contentIn, headerIn, requireCovered } from "../bundle.ts";
import type { Head, Seal, SigningKey } from "../seal.ts";
import type { PeriodLine } from "./package.ts";
import type { Stretch } from "./waits.ts";

interface Disposal {
  at: string;
  streams: string[];
}

/** The heads of tasks that a package's seals name, until the package accounts for each. */
export class TaskHeads {
  readonly disposedTasks = new Set<string>();
  /** For each stream, the hashes that are still open, with the seal that named each. */
  private readonly open = new Map<string, Map<string, Pick<Seal, "number" | "at"> & { stretch: Stretch }>>();
  private readonly disposedAt = new Map<string, string>();

  add({ number, at }: Seal, heads: readonly Head[], stretch: Stretch): void {
    for (const [stream, , hash] of heads.filter(([name]) => taskIdOf(name))) {
      const hashes = this.open.get(stream) ?? new Map();
      this.open.set(stream, hashes.set(hash, { number, at, stretch: hashes.get(hash)?.stretch ?? stretch }));
      this.settleDisposed(stream);
    }
  }

  /** The caller has followed the stream from its first event up to this one. If it is a head, this says where it was sealed. */
  settle({ stream, hash }: Pick<CheckedHeader, "stream" | "hash">): Stretch | undefined {
    const hashes = this.open.get(stream);
    const stretch = hashes?.get(hash)?.stretch;
    if (hashes?.delete(hash) && hashes.size === 0) this.open.delete(stream);
    return stretch;
  }

  dispose({ at, streams }: Disposal): void {
    for (const stream of streams.filter((name) => taskIdOf(name))) {
      if (at > (this.disposedAt.get(stream) ?? "")) this.disposedAt.set(stream, at);
      this.settleDisposed(stream);
    }
  }

  unsettled(): { stream: string; seal: number }[] {
    return [...this.open].flatMap(([stream, hashes]) =>
      [...hashes.values()].map(({ number }) => ({ stream, seal: number })),
    );
  }

  /** A name may be used again, so a disposal accounts only for what was sealed before it. */
  private settleDisposed(stream: string): void {
    const disposedAt = this.disposedAt.get(stream);
    if (disposedAt === undefined) return;
    for (const [hash, { at }] of this.open.get(stream) ?? []) {
      if (at > disposedAt) continue;
      this.settle({ stream, hash });
      this.disposedTasks.add(taskIdOf(stream) ?? stream);
    }
  }
}

/** Checks that a line shows a sealed `SegmentDisposed`, and gives what that lists. */
export function checkedDisposal(
  line: Extract<PeriodLine, { kind: "disposal" }>,
  keys: readonly SigningKey[],
  number: number,
): Disposal {
  const [first, ...later] = line.headers.map((text) => headerIn(text, number));
  if (first?.stream !== ARCHIVE_STREAM || first.type !== "SegmentDisposed")
    throw badInput(`Line ${number} does not show a disposal.`);
  let last = first;
  for (const header of later) {
    checkLink(last, header);
    last = header;
  }
  requireCovered(last, line, keys);
  const text = contentIn(first, line.content).payload.toString();
  const listed = archiveEvents.SegmentDisposed.content.safeParse(parseJson(text)).data;
  if (!listed) throw badInput(`Line ${number} does not show what was disposed of.`);
  return { at: first.at, streams: listed.streams };
}
