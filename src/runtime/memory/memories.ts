import type { Actor } from "../../domain/actor.ts";
import { coverage } from "../../domain/memory/content.ts";
import type { Scored, SearchQuery } from "../../domain/memory/ranking.ts";
import { fuse, queryOf } from "../../domain/memory/ranking.ts";
import type { Findable } from "../../domain/memory/selection.ts";
import { isOvertaken, selectForPrompt } from "../../domain/memory/selection.ts";
import type { Memory } from "../../domain/memory/slot.ts";
import { isVisible, memoryPlace, versionsToForget, wasBelieved } from "../../domain/memory/slot.ts";
import { isCharacter, termsOf } from "../../domain/search/terms.ts";
import type { Instant } from "../../domain/time.ts";
import type { Deployment } from "../deployment.ts";
import type { EventLog } from "../log/event-log.ts";
import type { Keyring } from "../log/keyring.ts";
import type { Logger } from "../logger.ts";
import { Embeddings } from "./embeddings.ts";
import type { MemoryFilter, MemoryIndex, VectorStore } from "./ports.ts";
import { MemoryStore } from "./store.ts";

interface MemoryParts {
  log: EventLog;
  keyring: Keyring;
  index: MemoryIndex;
  vectors: VectorStore;
  deployment: () => Deployment;
  logger: Logger;
  now: () => Instant;
}

export interface Recollection {
  memory: Memory;
  score: number;
}

const FUSED_MAX = 50;
const QUERY_MAX_CHARS = 4000;
const FOR_PROMPT = { profile: 40, found: 10, procedures: 2, superseded: 20 };
/** An episode that has this share of a memory's terms tells it too. Of a short one it must have all. */
const ECHO_SHARE = 0.75;
const SHORT_TERMS = 4;

/** Finding and forgetting memories. */
export class Memories {
  readonly store: MemoryStore;
  readonly index: MemoryIndex;
  readonly embeddings: Embeddings;

  constructor(private readonly parts: MemoryParts) {
    this.store = new MemoryStore(parts);
    this.index = parts.index;
    this.embeddings = new Embeddings({ ...parts, store: this.store });
  }

  /** With no query, the most important. A task's episode that says what has since been corrected counts as history. */
  async recall(text: string, filter: MemoryFilter, limit: number): Promise<Recollection[]> {
    const found = await this.find(text, filter, limit);
    const isLeft = ({ memory }: Recollection) => memory.kind === "EPISODE" && memory.source !== null;
    const superseded = !filter.history && found.some(isLeft) ? await this.superseded(filter) : [];
    return found.filter((each) => !(isLeft(each) && isOvertaken(each.memory, superseded)));
  }

  private async superseded(filter: MemoryFilter): Promise<Findable["superseded"]> {
    const rows = await this.index.superseded(filter, FOR_PROMPT.superseded);
    const pairs = await Promise.all(rows.map(({ id, by }) => this.store.findAll([id, by])));
    return pairs.flatMap(([old, by]) => (old && by ? [{ old, text: by.text }] : []));
  }

  private async find(text: string, filter: MemoryFilter, limit: number): Promise<Recollection[]> {
    await this.index.reachHead();
    const asked = text.slice(0, QUERY_MAX_CHARS);
    const ranked =
      asked.trim() === ""
        ? (await this.index.foremost(filter, limit)).map((id) => ({ id, score: 0 }))
        : await this.search(asked, filter, limit);
    const memories = new Map(
      (
        await this.load(
          ranked.map(({ id }) => id),
          filter,
        )
      ).map((memory) => [memory.id, memory]),
    );
    return ranked.flatMap(({ id, score }) => {
      const memory = memories.get(id);
      return memory ? [{ memory, score }] : [];
    });
  }

  async forPrompt(
    text: string,
    filter: MemoryFilter,
    tokens: number,
  ): Promise<{ retrieved: Scored[]; shown: Memory[]; overtaken: string[] }> {
    const { index } = this;
    const found = await this.find(text, { ...filter, kinds: ["EPISODE", "FACT", "PREFERENCE"] }, FOR_PROMPT.found);
    const [profile, fitting, superseded] = await Promise.all([
      index
        .foremost({ ...filter, kinds: ["FACT", "PREFERENCE"] }, FOR_PROMPT.profile)
        .then((ids) => this.load(ids, filter)),
      // By words alone, since some vector is always the nearest, however little it fits.
      index.search(
        this.queryOf(text.slice(0, QUERY_MAX_CHARS), filter),
        { ...filter, kinds: ["PROCEDURE"] },
        FOR_PROMPT.procedures,
      ),
      this.superseded(filter),
    ]);
    const best = fitting.filter(({ score }) => score >= (fitting[0]?.score ?? 0) / 2);
    const findable = {
      profile,
      procedures: await this.load(
        best.map(({ id }) => id),
        filter,
      ),
      found: found.map(({ memory }) => memory),
      superseded,
    };
    const retrieved = [...found.map(({ memory: { id }, score }) => ({ id, score })), ...best];
    const rest = profile
      .filter(({ id }) => !retrieved.some((each) => each.id === id))
      .map(({ id }) => ({ id, score: 0 }));
    return { retrieved: [...retrieved, ...rest], ...selectForPrompt(findable, tokens) };
  }

  /** Episodes that tasks left, and that would tell it again, go first. So a repeat finishes a forgetting that was cut off. */
  async forget(id: string, actor: Actor): Promise<boolean> {
    const { store, index } = this;
    const place = memoryPlace(id);
    const versions = place ? await store.findAll(await store.history(id)) : [];
    const doomed = versionsToForget(versions, place?.revision ?? -1);
    const told = versions.filter(
      (each) => doomed.includes(each) && each.kind !== "EPISODE" && each.kind !== "PROCEDURE",
    );
    if (doomed.length > 0) await index.reachHead();
    for (const copy of doomed.length > 0 ? await index.copiesOf(id) : []) await store.forget(copy, actor);
    for (const memory of told) {
      const terms = [...new Set(termsOf(memory.text))].filter((term) => !isCharacter(term));
      for (const echo of await store.findAll(await index.echoes(memory, terms, memory.source?.stream))) {
        if (
          echo.source?.stream === memory.source?.stream ||
          coverage(terms, echo.text) >= (terms.length > SHORT_TERMS ? ECHO_SHARE : 1)
        )
          await store.forget(echo.id, actor);
      }
    }
    return store.forget(id, actor);
  }

  private queryOf(text: string, { at }: MemoryFilter): SearchQuery {
    return queryOf(text, Math.min(at, this.parts.now()), this.parts.deployment().memory.timeZone);
  }

  private async search(text: string, filter: MemoryFilter, limit: number): Promise<Scored[]> {
    const depth = Math.max(limit, FUSED_MAX);
    const [byWords, byMeaning] = await Promise.all([
      this.index.search(this.queryOf(text, filter), filter, depth),
      this.embeddings.nearest(text, filter, depth),
    ]);
    return (byMeaning.length > 0 ? fuse([byWords, byMeaning]) : byWords).slice(0, limit);
  }

  private async load(ids: string[], filter: MemoryFilter): Promise<Memory[]> {
    return (await this.store.findAll(ids)).filter(
      (memory) => isVisible(memory, filter) && (filter.history || wasBelieved(memory, filter.at, this.parts.now())),
    );
  }
}
