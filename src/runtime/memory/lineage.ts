import { chunksOf } from "../../domain/core/lists.ts";
import type { Instant } from "../../domain/core/time.ts";
import { taskIdOf, taskStream } from "../../domain/log/streams.ts";
import { normalizedText } from "../../domain/memory/content.ts";
import {
  type Correction,
  type CorrectionEffect,
  carries,
  effectOfCorrection,
  isShowing,
  type Link,
  upstreamLinks,
} from "../../domain/memory/lineage.ts";
import {
  type Memory,
  type MemoryVersion,
  memoryId,
  parseMemoryId,
  sameSlot,
  versionId,
} from "../../domain/memory/slot.ts";
import type { EndedMemory, MemoryIndex } from "./ports.ts";
import type { MemoryStore } from "./store.ts";

const NODES_PER_QUERY = 200;
const STORING: Link["relation"][] = ["left", "noted", "drawn"];

/** Follows memories through the tasks that stored them and were shown them. It never leaves a memory's subject. */
export class Lineage {
  constructor(
    private readonly index: MemoryIndex,
    private readonly store: MemoryStore,
  ) {}

  /** The ids of the unforgotten memories under other keys that could repeat what these versions say. */
  async derivedFrom(id: string, versions: readonly MemoryVersion[]): Promise<string[]> {
    const { index } = this;
    const subjectRef = versions[0]?.subjectRef ?? null;
    const ids = versions.map(({ version }) => versionId(id, version));
    await index.reachLinks();
    const copies = (await this.linksFrom(ids, subjectRef)).filter(({ relation }) => relation === "merged");
    const reached = new Map<string, number>();
    const noted = new Set<string>();
    let next = new Set<string>();
    const reach = (node: string, since = 0) => {
      // A version under the same key that is to stay passes nothing on.
      if (since >= (reached.get(node) ?? Infinity) || (sameSlot(node, id) && !ids.includes(node))) return;
      reached.set(node, since);
      next.add(node);
    };
    for (const root of [...ids, ...copies.map(({ target }) => target)]) {
      reach(root);
      for (const [node, since] of await this.statedIn(root)) reach(node, since);
    }
    // The log cannot say what a damaged task was shown, so its episodes count as derived.
    for (const episode of await index.leftByDamaged(subjectRef, versions[0]?.storedAt ?? Infinity)) reach(episode);
    while (next.size > 0) {
      const origins = [...next];
      next = new Set();
      for (const link of await this.linksFrom(origins, subjectRef)) {
        if (!carries(link, reached.get(link.origin) ?? 0)) continue;
        if (link.relation === "noted") noted.add(link.target);
        else reach(link.target, link.targetRevision);
      }
      if (next.size > 0) continue;
      // What a task notes is new, and stays, unless it is a copy of what the task was shown.
      for (const copy of await index.copiesAmong([...noted], ids)) reach(copy);
    }
    return index.unforgotten([...reached.keys()].filter((node) => parseMemoryId(node) && !sameSlot(node, id)));
  }

  /** Finds the memories that these tasks stored or that a model drew from those, and the helper tasks that did so. */
  async storedBy(taskIds: readonly string[]): Promise<{ memories: string[]; helpers: string[] }> {
    await this.index.reachLinks();
    const reached = new Set<string>();
    for (let next = taskIds.map(taskStream); next.length > 0; ) {
      const links = await this.linksFrom(next, null);
      const targets = links.filter(({ relation }) => STORING.includes(relation)).map(({ target }) => target);
      next = targets.filter((target) => !reached.has(target));
      for (const target of next) reached.add(target);
    }
    return {
      memories: [...reached].filter((node) => !isTask(node)),
      helpers: [...reached].flatMap((node) => taskIdOf(node) ?? []),
    };
  }

  /** Whether the task stored, or could know of, a memory of its subject that has been forgotten. */
  async knowsForgotten(stream: string, subjectRef: string | null): Promise<boolean> {
    await this.index.reachLinks();
    const upstream = upstreamLinks(stream, await this.linksInto([stream]));
    const stored = await this.linksFrom([stream, ...upstream.map(({ origin }) => origin)].filter(isTask), subjectRef);
    const ended = await this.index.ended(knownThrough(stream, upstream, stored));
    return ended.some((each) => each.status === "FORGOTTEN" && each.subjectRef === subjectRef);
  }

  /** When a fact that was stated in the task was last forgotten. */
  async lastRetraction(stream: string): Promise<Instant | undefined> {
    await this.index.reachLinks();
    const noted = (await this.linksFrom([stream], null)).filter(({ relation }) => relation === "noted");
    const ended = await this.index.ended(noted.map(({ target }) => target));
    const forgotten = ended.filter(({ status }) => status === "FORGOTTEN");
    const versions = await Promise.all(forgotten.map(({ id }) => this.store.version(id)));
    return versions.length === 0 ? undefined : Math.max(...versions.map((version) => version?.endedAt ?? 0));
  }

  /** Finds which of these memories are affected by the corrections made up to `at`, and how. */
  correctionEffects(memories: readonly Memory[], at: Instant): Promise<Map<string, CorrectionEffect>> {
    return this.effectsOf(memories, async (known) =>
      Promise.all((await this.index.ended(known)).map((each) => this.correctionOf(each, at))),
    );
  }

  /** Finds which of these memories would be affected if `old` were corrected to that text, and how. */
  effectsOfCorrecting(old: Memory, text: string, memories: readonly Memory[]): Promise<Map<string, CorrectionEffect>> {
    const changes = isCorrectable(old.kind) && normalizedText(text) !== normalizedText(old.text);
    return this.effectsOf(memories, async () => (changes ? [{ old, later: [{ ...old, text, source: null }] }] : []));
  }

  /** `correctionsAmong` is given the ids of all that the memories may have drawn on. */
  private async effectsOf(
    memories: readonly Memory[],
    correctionsAmong: (known: string[]) => Promise<(Correction | undefined)[]>,
  ): Promise<Map<string, CorrectionEffect>> {
    const correctionEffects = new Map<string, CorrectionEffect>();
    const derived = memories.filter(({ kind, source }) => source && (kind === "EPISODE" || !isTask(source.stream)));
    if (derived.length === 0) return correctionEffects;
    await this.index.reachLinks();
    const into = await this.linksInto(derived.map(({ id }) => id));
    const origins = [...into.values()].flat().map(({ origin }) => origin);
    const stored = await this.linksFrom(origins.filter(isTask), null);
    const lineages = derived.map((memory) => {
      const upstream = upstreamLinks(memory.id, into);
      return { memory, upstream, known: new Set(knownThrough(memory.id, upstream, stored)) };
    });
    for (const correction of await correctionsAmong([...new Set(lineages.flatMap(({ known }) => [...known]))])) {
      if (!correction) continue;
      for (const { memory, upstream, known } of lineages) {
        if (!known.has(correction.old.id) || correctionEffects.get(memory.id) === "history") continue;
        const effect = effectOfCorrection(correction, memory, upstream);
        if (effect) correctionEffects.set(memory.id, effect);
      }
    }
    return correctionEffects;
  }

  private async correctionOf({ id, status, kind, endedAt }: EndedMemory, at: Instant): Promise<Correction | undefined> {
    if (status !== "SUPERSEDED" || !isCorrectable(kind) || (endedAt ?? 0) > at) return undefined;
    const versions = await this.store.findAll(await this.store.history(id));
    const old = versions.find((each) => each.id === id);
    if (!old) return undefined;
    const later = versions.filter(
      (each) => !each.outdated && each.storedAt <= at && (old.outdated || each.version > old.version),
    );
    const isRestated = normalizedText(later.at(-1)?.text ?? "") === normalizedText(old.text);
    return isRestated ? undefined : { old, later };
  }

  /** Where the memory was stated before it was stored, and from which revision. */
  private async statedIn(id: string): Promise<[node: string, since: number][]> {
    const { kind, source, cited } = (await this.store.version(id)) ?? {};
    if (!source) return [];
    // A user may state a fact many turns before it is noted.
    if (isTask(source.stream)) return [[source.stream, kind === "EPISODE" ? source.revision : 0]];
    const cites = cited === false ? [] : [memoryId(source.stream, source.revision)];
    if (kind !== "EPISODE") return cites.map((episode) => [episode, 0]);
    const into = await this.linksInto([id]);
    const origins = (node: string) => (into.get(node) ?? []).filter((link) => link.relation === "drawn");
    const summarised = origins(id).flatMap(({ origin }) => (isTask(origin) ? origins(origin) : []));
    return [...cites, ...summarised.map(({ origin }) => origin)].map((episode) => [episode, 0]);
  }

  private async linksFrom(nodes: readonly string[], subjectRef: string | null): Promise<Link[]> {
    const links: Link[][] = [];
    for (const chunk of chunksOf([...new Set(nodes)], NODES_PER_QUERY))
      links.push(await this.index.linksFrom(chunk, subjectRef));
    return links.flat();
  }

  private async linksInto(nodes: readonly string[]): Promise<Map<string, Link[]>> {
    const into = new Map<string, Link[]>();
    for (const link of await this.index.linksLeadingTo(nodes)) {
      if (!into.has(link.target)) into.set(link.target, []);
      into.get(link.target)?.push(link);
    }
    return into;
  }
}

/** Only a correction of the profile bears on other memories. */
const isCorrectable = (kind: string): boolean => kind === "FACT" || kind === "PREFERENCE";

const isTask = (node: string): boolean => taskIdOf(node) !== undefined;

/** The memories that were shown to, or stated in, the node and the tasks behind it. `stored` are the links from those. */
function knownThrough(node: string, upstream: readonly Link[], stored: readonly Link[]): string[] {
  const tasks = new Set([node, ...upstream.map(({ origin }) => origin)]);
  const isStated = ({ relation, origin }: Link) =>
    relation === "noted" ? tasks.has(origin) : relation === "left" && origin === node;
  return [
    ...upstream.filter(isShowing).map(({ origin }) => origin),
    ...stored.filter(isStated).map(({ target }) => target),
  ];
}
